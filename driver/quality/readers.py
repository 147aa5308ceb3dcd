"""Read an output file with the reader that a measure names."""

import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from looppunch.driver.base.files import head
from looppunch.driver.model.accuracy import Measure, Read
from looppunch.driver.quality import arrays, document, images, table, text, video
from looppunch.driver.quality.output import BadOutput
from looppunch.driver.quality.reading import MAX_BYTES, Parts, Reading, check_count, excerpt

_DECODERS: dict[Read, tuple[Callable[[bytes, int], Parts], str]] = {
    "npy": (arrays.decode_npy, ".npy array"),
    "image": (images.decode_image, "image"),
    "audio": (arrays.decode_sound, "sound"),
}
_VIDEO = re.compile(rb"(?s)YUV4MPEG2 |....ftyp(?!avif|M4A)|\x1aE\xdf\xa3|RIFF....AVI |DKIF|FLV\x01|\0\0\0\x01['@Gg]")
_SPACE = re.compile(rb"\s*")


def read_file(path: Path, measure: Measure, strict: bool = False) -> Reading:
    """Raise BadOutput with a message to follow the output's name. `strict` refuses what is ambiguous."""
    if not (size := path.stat().st_size):
        raise BadOutput("is empty")
    if measure.read == "size":
        return Reading(np.array([size]), "file size")
    if size > MAX_BYTES:
        raise BadOutput(f"is over the limit of {MAX_BYTES >> 20} MB; use a smaller input, or `compare`")
    if decoder := _DECODERS.get("audio" if measure.is_sound else measure.read):
        return _read_stream(path.read_bytes(), *decoder)
    if measure.read in ("video", "binary"):
        return video.read_video(path) if measure.read == "video" else arrays.read_binary(path, measure)
    if strict and not re.match(rb"P[1-3]", head(path)) and (read := reader_for(path)):  # plain Netpbm is numbers too
        raise BadOutput(f'is not plain text; set read = "{read}"')
    if b"\0" in head(path):
        raise BadOutput(
            "is not plain text: it holds zero bytes. Write text as UTF-8, not UTF-16; for other data, choose another"
            ' reader, such as read = "binary" with a `dtype`, or use `compare`'
        )
    content = path.read_text("utf-8-sig", "surrogateescape")
    if measure.read == "json":
        return document.read_document(content, measure)
    return (table.read_table if measure.read == "csv" else text.read_text)(content, measure, strict)


def reader_for(path: Path) -> Read | None:
    """Return the reader that takes a file which is no plain text. A video is known by its start, even without PyAV."""
    if _VIDEO.match(start := head(path)):
        return "video"
    for read in _DECODERS if re.search("^P[1-6fF]\\s|[\0-\x06\ufffd]", start.decode(errors="replace")[:-1]) else ():
        with suppress(BadOutput):
            read_file(path, Measure(read=read))
            return read
    return None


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
            trailer = f"{len(after)} bytes after the last {noun}: {shown}"
            break
        parts += found
        count += sum(each.values.size for each in found)
        check_count(count)
        position = next(_SPACE.finditer(content, end)).end()
    first, rest = parts[0], "".join(each.rest for each in parts) + trailer
    if len(kinds := dict.fromkeys(each.description for each in parts)) > 1:
        values = np.concatenate([each.values.ravel() for each in parts])
        return Reading(values, f"{len(parts)} unlike frames ({', '.join(kinds)})", rest=rest)
    values, frames = np.concatenate([each.values for each in parts]), f" of {len(parts)} frames" * (len(parts) > 1)
    return replace(first, values=values, description=first.description + frames, rest=rest, frames=len(parts))
