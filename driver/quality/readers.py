"""Read an output file with the reader that a measure names."""

import re
import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from looppunch.driver.base.files import head
from looppunch.driver.model.accuracy import Measure, Read
from looppunch.driver.quality import arrays, document, images, table, text, video
from looppunch.driver.quality.output import BadOutput
from looppunch.driver.quality.reading import MAX_BYTES, Parts, Reading, check_count, counted, excerpt

_DECODERS: dict[str, tuple[Callable[[bytes, int], Parts], str]] = {
    "image": (images.decode_image, "image"),
    "npy": (arrays.decode_npy, ".npy array"),
    "audio": (arrays.decode_sound, "sound"),
    "wav": (arrays.decode_sound, "sound"),
}
_SIGNATURES: dict[Read, bytes] = {
    "image": rb"\x89PNG|P[1-6fF]\s+[#0-9]|\xff\xd8\xff|GIF8|BM....\0\0|II\*\0|MM\0\*|qoif",
    "npy": rb"\x93NUMPY",
    "audio": rb"R(IFF|F64)....WAVE",
    "video": rb"YUV4MPEG2 |....ftyp(?!avif|M4A)|\x1aE\xdf\xa3|RIFF....AVI |DKIF|FLV\x01|\0\0\0\x01[\x27\x40\x47\x67]",
}
_SPACE = re.compile(rb"\s*")


def require_file(path: Path) -> None:
    if not path.is_file():
        raise BadOutput("is not a regular file" if path.exists() else "was not written")


def read_file(path: Path, measure: Measure, *, strict: bool = False) -> Reading:
    """Raise BadOutput with a message to follow the output's name. `strict` refuses ambiguous numerals."""
    require_file(path)
    size = path.stat().st_size
    if not size:
        raise BadOutput("is empty")
    if measure.read == "size":
        return Reading(np.array([size]), "file size")
    if size > MAX_BYTES:
        raise BadOutput(
            f"is {size >> 20:,} MB, over the limit of {MAX_BYTES >> 20} MB; use a smaller input, or `compare`"
        )
    if measure.read in _DECODERS:
        return _read_stream(path.read_bytes(), *_DECODERS[measure.read])
    if measure.read == "video":
        return video.read_video(path)
    if measure.read == "binary":
        return arrays.read_binary(path, measure)
    _require_text(path)
    open_text = partial(path.open, encoding="utf-8-sig", errors="surrogateescape")
    if measure.read == "json":
        return document.read_document(open_text, measure)
    return (table.read_table if measure.read == "csv" else text.read_text)(open_text, measure, strict=strict)


def is_readable(path: Path, measure: Measure) -> bool:
    try:
        return bool(read_file(path, measure))
    except BadOutput:
        return False


def reader_for(path: Path) -> Read | None:
    """Return the reader for an image, an array, a sound or a video. Text can start like an image, as `Pf 0.5` does."""
    start = head(path)
    is_binary = re.search("[\0-\x06\ufffd]", start.decode(errors="replace")[:-1])
    for read, signature in _SIGNATURES.items():
        if re.match(signature, start, re.DOTALL) and (is_binary or is_readable(path, Measure(read=read))):
            return read
    others: tuple[Read, ...] = ("image", "audio") if is_binary else ()
    return next((read for read in others if is_readable(path, Measure(read=read))), None)


def _require_text(path: Path) -> None:
    if not re.match(rb"P[1-3]", head(path)) and (read := reader_for(path)):  # plain Netpbm is numbers too
        raise BadOutput(f'is not plain text; set read = "{read}"')
    if b"\0" in head(path):
        raise BadOutput(
            "is not plain text: it holds zero bytes. Write text as UTF-8, not UTF-16; for other data,"
            ' set read = "binary" with a `dtype`, or read = "size", or use `compare`'
        )


def _read_stream(content: bytes, decode: Callable[[bytes, int], Parts], noun: str) -> Reading:
    """Decode one image, array or sound after another, and join them along the first axis."""
    parts: list[Reading] = []
    position, count, trailer = 0, 0, ""
    while position < len(content):
        try:
            found, end = decode(content, position)
        except Exception as error:  # each decoder fails in its own way
            if isinstance(error, MemoryError) or (isinstance(error, BadOutput) and not parts):
                raise
            if not parts:
                raise BadOutput(f"is no {noun} that can be read: {error}") from None
            after = content[position:]
            shown = f'"{excerpt(after[:40].decode("ascii", "ignore"))}", CRC {zlib.crc32(after):08x}'
            trailer = f"{counted(len(after), 'byte')} after the last {noun}: {shown}"
            break
        parts += found
        count += sum(each.values.size for each in found)
        check_count(count)
        position = next(_SPACE.finditer(content, end)).end()
    first, rest = parts[0], "".join(each.rest for each in parts) + trailer
    if len(parts) == 1:
        return replace(first, rest=rest)
    if len(kinds := dict.fromkeys(each.description for each in parts)) > 1:
        values = np.concatenate([each.values.ravel() for each in parts])
        return Reading(values, f"{len(parts)} unlike frames ({', '.join(kinds)})", rest=rest)
    values, description = np.concatenate([each.values for each in parts]), f"{first.description} of {len(parts)} frames"
    return replace(first, values=values, description=description, rest=rest, frames=len(parts))
