"""Read images as rows × columns × channels, at their full depth, and bring two pictures to one form.

A file may hold several images in a row. Each decoder takes the bytes from an offset on, and returns the frames that it
found and the offset at which they end. Pillow opens all but TIFF; imagecodecs decodes what it would narrow.
"""

import io
import logging
import re
import warnings
import zlib
from dataclasses import replace
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageSequence, PngImagePlugin, UnidentifiedImageError

from looppunch.driver.quality.output import BadOutput
from looppunch.driver.quality.reading import MAX_BYTES, Parts, Reading, check_count, full_scale

_PLAIN_SAMPLES = re.compile(rb"(?:[\s\d]++|#[^\r\n]*+)*+")
_JPEG_MARKER = re.compile(rb"\xff[^\0\x01\xd0-\xd8\xff]")
_ENDINGS = {"GIF": b"\0;", "QOI": bytes(7) + b"\1"}
_METADATA = ("gamma", "srgb", "chromaticity", "icc_profile", "exif", "dpi", "comment", "duration", "loop")
_PNG_ENCODING = b"IHDR PLTE tRNS hIST iCCP IDAT fcTL fdAT IEND"
_TIFF_ENCODING = {*range(256, 263), 273, 277, 278, 279, 284, 317, *range(320, 326), 330, 338, 339, 347, 513, 514}
_BLOCK = 1024  # bytes that Pillow reads at a time
_DEEP = {"PNG": "png_decode", "JPEG2000": "jpeg2k_decode", "AVIF": "avif_decode"}

for _library in ("imagecodecs", "tifffile"):
    logging.getLogger(_library).setLevel(logging.CRITICAL)


def decode_image(content: bytes, start: int) -> Parts:
    if content.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"), start):
        return _tiff(content, start)
    if re.match(rb"P[1-6fF]\s", content[start : start + 3]):
        return _netpbm(content, start)
    file = io.BytesIO(content[start:])
    image = _open(file)
    if image.format != "PNG":
        return _frames(content[start : (end := _end(image, content, start))]), end
    chunks, name, rest = PngImagePlugin.ChunkStream(file), b"", ""
    file.seek(8)  # past the signature
    while name != b"IEND":
        name, _, length = chunks.read()
        chunks.crc(name, data := file.read(length))
        rest += f"{name.decode()}: CRC {zlib.crc32(data):08x}\n" * (name not in _PNG_ENCODING)
    return _frames(content[start : start + file.tell()], rest), start + file.tell()


def _open(file: Any) -> Any:
    warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # `check_count` is the limit here
    try:
        return Image.open(file)
    except UnidentifiedImageError:
        raise BadOutput('is no whole image in a known format; for bare pixels, set read = "binary"') from None


def _frame(samples: NDArray[Any], peak: float | None = None, mode: str = "", rest: str = "") -> Reading:
    """Describe one frame. Without a `mode`, the channels are grey or RGB, perhaps with alpha."""
    values, peak = np.atleast_3d(samples), peak or full_scale(samples)
    height, width, channels = values.shape
    mode = mode or ("L", "LA", "RGB", "RGBA")[channels - 1]
    kind = "grey " if channels == 1 else {"LA": "grey and alpha ", "RGB": ""}.get(mode, f"{mode} ")
    depth = "" if peak in (None, 255) else "16-bit " if peak == 65535 else f"maxval {peak:g} "
    is_picture = channels == 1 or mode in ("LA", "RGB", "RGBA")
    return Reading(values, f"{width}×{height} {depth}{kind}image", peak=peak, rest=rest, is_picture=is_picture)


def _frames(content: bytes, rest: str = "") -> list[Reading]:
    image = _open(file := io.BytesIO(content))
    is_animated = getattr(image, "is_animated", False)
    check_count(image.width * image.height * len(image.getbands()) * getattr(image, "n_frames", 1))
    if image.format in _DEEP and not is_animated:
        return [_frame(getattr(imagecodecs, _DEEP[image.format])(content), rest=_metadata(image) + rest)]
    if re.search("SGI16|(RGBA?|LA);16B", str(image.tile)):
        raise BadOutput(f"is a {image.format} with over 8 bits a sample, which cannot be read whole; use `compare`")
    frames, unread, image.decodermaxblock = [], b"", _BLOCK
    if image.format == "BMP" and "X" in image.tile[0].args[0]:  # a fourth band, which Pillow takes for padding
        unread = content[image.tile[0].offset + image.tile[0].args[0].index("X") :: 4]
    for frame in ImageSequence.Iterator(image):
        is_keyed = "transparency" in frame.info or (is_animated and image.format == "GIF")  # its frames change mode
        mode = "RGBA" if is_keyed else {"1": "L", "P": "RGB", "PA": "RGBA"}.get(frame.mode, frame.mode)
        frames.append(_frame(np.asarray(frame.convert(mode)), mode=mode, rest=_metadata(frame)))
    unread += content[file.tell() :] * (len(content) - file.tell() > _BLOCK)  # such as a texture's smaller levels
    rest += f"unread bytes: CRC {zlib.crc32(unread):08x}\n" * (len({*unread}) > 1)
    return [replace(frames[0], rest=frames[0].rest + rest), *frames[1:]]


def _metadata(image: Any) -> str:
    kept = {key: each for key, each in image.info.items() if key in _METADATA or isinstance(each, str)}
    return "".join(f"{k}: {f'CRC {zlib.crc32(v):08x}' if isinstance(v, bytes) else v}\n" for k, v in kept.items())


def _end(image: Any, content: bytes, start: int) -> int:
    """Return where an image ends, which Pillow does not say: by its markers, its size, or the next one's signature."""
    if image.format == "JPEG":
        while (marker := _JPEG_MARKER.search(content, start)) and marker[0] != b"\xff\xd9":
            start = marker.end() + int.from_bytes(content[marker.end() : marker.end() + 2])
        return marker.end() if marker else len(content)
    if image.format in ("BMP", "TGA") and image.tile[0].codec_name == "raw":
        tile = image.tile[0]
        return int(start + tile.offset + (tile.args[1] or image.width * len(image.getbands())) * image.height)
    if image.format == "WEBP":
        return start + 8 + int.from_bytes(content[start + 4 : start + 8], "little")
    signature = content[start : start + {"GIF": 10, "QOI": 14}.get(image.format, 18)]  # with the size
    limit = following if (following := content.find(signature, start + 18)) > 0 else len(content)
    ending = _ENDINGS.get(image.format, b"")
    return last + len(ending) if (last := content.rfind(ending, start, limit)) > 0 else limit


def _netpbm(content: bytes, start: int) -> Parts:
    """Take the samples as stored, since Pillow would rescale them to 8 bits. It reads the header."""
    kind = chr(content[start + 1])
    image = _open(io.BytesIO(f"P{kind.lower()}".encode() + content[start + 2 : start + (1 << 16)]))
    tile, shape = image.tile[0], (image.height, image.width, 3 if kind in "36F" else 1)
    rest = "".join(f"{each.decode('latin-1')}\n" for each in re.findall(rb"#.*", content[start : start + tile.offset]))
    start, count = start + tile.offset, int(np.prod(shape))
    check_count(count)
    if kind in "fF":  # the rows go from the bottom up
        floats = np.frombuffer(content, ">f4" if "BF" in tile.args[0] else "<f4", count, start)
        return [_frame(floats.reshape(shape)[::-1], rest=rest)], start + floats.nbytes
    maxval = tile.args[-1] if tile.codec_name != "raw" and kind != "1" else 65535 if image.mode == "I" else 255
    samples: NDArray[Any]
    if kind in "123":
        text = next(_PLAIN_SAMPLES.finditer(content, start))[0]
        digits = re.sub(rb"#[^\r\n]*", b"", text).decode()
        samples, size = np.array(re.findall(r"\d" if kind == "1" else r"\d+", digits), np.int32), len(text)
    elif kind == "4":
        packed = np.frombuffer(content, np.uint8, -(-image.width // 8) * image.height, start)
        samples, size = np.unpackbits(packed.reshape(image.height, -1), axis=1, count=image.width), packed.size
    else:
        samples = np.frombuffer(content, ">u2" if maxval > 255 else "u1", count, start)
        size = samples.nbytes
    samples = np.uint8(255) * (samples == 0) if kind in "14" else samples
    return [_frame(samples.reshape(shape), maxval, rest=rest + f"maxval {maxval}\n" * (maxval % 255 > 0))], start + size


@np.printoptions(threshold=MAX_BYTES)  # so that a long tag is whole
def _tiff(content: bytes, start: int) -> Parts:
    import tifffile

    frames, ends = [], [0]
    with tifffile.TiffFile(io.BytesIO(content), offset=start) as file:
        for page in (each.aspage() for each in file.pages):
            check_count(page.size)
            if page.compression == tifffile.COMPRESSION.OJPEG:
                raise BadOutput("is a TIFF with the obsolete kind of JPEG compression, which tifffile does not read")
            ends += map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))
            for tag in page.tags:
                ends += [tag.valueoffset + tag.valuebytecount, tag.offset + file.tiff.tagsize + file.tiff.offsetsize]
            stored = np.moveaxis(page.asarray(squeeze=False), 0, -1)  # planes and samples are both channels
            values = stored.reshape(-1, page.imagewidth, page.samplesperpixel)
            values = values.view(values.real.dtype) if values.dtype.kind == "c" else values
            peak = 2**page.bitspersample - 1 if values.dtype.kind in "bu" and page.bitspersample <= 16 else None
            if page.photometric == 3 and page.colormap is not None and values.shape[2] == 1:
                values, peak = page.colormap.T[values[..., 0].astype(int)], 65535
            rest = "".join(f"{tag.name}: {tag.value}\n" for tag in page.tags if tag.code not in _TIFF_ENCODING)
            rest += f"colour model: {getattr(page.photometric, 'name', '')}\n" * (page.photometric not in (1, 2, 3, 6))
            is_opaque = page.extrasamples == (tifffile.EXTRASAMPLE.ASSOCALPHA,) and (values[..., -1] == peak).all()
            colours = values.shape[2] - bool(is_opaque or page.extrasamples == (tifffile.EXTRASAMPLE.UNASSALPHA,))
            is_picture = colours == {0: 1, 1: 1, 2: 3, 3: 3, 6: 3}.get(page.photometric)
            frames.append(_frame(values, peak, "" if is_picture else f"{values.shape[2]}-band", rest))
    if not frames or start + max(ends) > len(content) + 8:
        raise ValueError("it is cut short")
    return frames, next(re.compile(rb"\0{0,15}").finditer(content, start + max(ends))).end()


def as_seen(original: Reading, other: Reading) -> tuple[Reading, Reading]:
    """Return two pictures of one size with the same channels and scale, in which only what can be seen differs.

    Colours are weighed by their opacity. Where the original is opaque, alpha would only dilute the error, so the
    other is shown against black or white, whichever takes each sample farther from the original's.
    """
    (colour, alpha), (seen, cover) = (_premultiplied(each, original.peak) for each in (original, other))
    (colour, seen), peak = np.broadcast_arrays(colour, seen), original.peak or 1
    if alpha is not None:
        colour, seen = np.dstack([colour, alpha]), np.dstack([seen, 0 * alpha + peak if cover is None else cover])
    elif cover is not None:
        seen = np.where(2 * seen + peak - cover > 2.0 * colour, seen + peak - cover, seen)
    return replace(original, values=colour), replace(original, values=seen)


def _premultiplied(picture: Reading, peak: float | None) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """Return the colours, and the opacity unless it is full throughout, on the scale of `peak`."""
    values = picture.values
    if peak and picture.peak and peak != picture.peak and values.min() >= 0:
        values = values * np.float32(peak) / np.float32(picture.peak)
    if values.shape[2] % 2 or (values[..., -1] == (peak or 1)).all():
        return values[..., : 3 if values.shape[2] > 2 else 1], None
    alpha = values[..., -1:].astype(np.float32)
    return values[..., :-1] * (alpha / (peak or 1)), alpha
