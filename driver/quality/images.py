"""Read images as rows × columns × channels, at their full depth. Frames are stacked one below the other.

A file may hold several images in a row. Each decoder takes the bytes from an offset on, and returns the frames that it
found and the offset at which they end. Netpbm is parsed here, because Pillow rescales its samples to 8 bits.
"""

import io
import re
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageSequence, UnidentifiedImageError

from looppunch.driver.quality.output import BadOutput
from looppunch.driver.quality.reading import Parts, Reading, check_count, full_scale, too_many_numbers

_GAP = rb"(?:\s|#[^\r\n]*+)++"
_NETPBM = re.compile(rb"P([1-6fF])%b(\d+)%b(\d+)" % (_GAP, _GAP))
_MAXVAL = re.compile(_GAP + rb"([-+]?[\d.]+)")
_HEADER_END = re.compile(rb"(?:#[^\r\n]*+)?\s")
_PLAIN_SAMPLES = re.compile(rb"(?:[\s\d]++|#[^\r\n]*+)*+")
_JPEG_MARKER = re.compile(rb"\xff[^\0\x01\xd0-\xd8\xff]")
_TIFF_PADDING = re.compile(rb"\0{0,15}")
_LONGEST_FOOTER = 26  # bytes after the last pixel, as in TGA
_PCX_PALETTE = 769
_MORE_THAN_8_BITS = {  # headers of images that Pillow would narrow
    "SGI": re.compile(rb"\A...\x02", re.DOTALL),
    "JPEG2000": re.compile(rb"\xff\x4f\xff\x51.{36}\0[\x02-\x04][\x08-\x25]", re.DOTALL),
    "AVIF": re.compile(rb"av1C..[\x40-\x7f\xc0-\xff]", re.DOTALL),
}


def decode_image(content: bytes, start: int) -> Parts:
    if header := _NETPBM.match(content, start):
        return _netpbm(content, header)
    if content.startswith(b"\x89PNG", start):
        end = _png_end(content, start)
        is_deep_colour = content[start + 24] == 16 and content[start + 25] != 0
        return (_deep_png if is_deep_colour else _by_pillow)(content[start:end]), end
    if content.startswith(b"\xff\xd8\xff", start):
        end = _jpeg_end(content, start)
        return _by_pillow(content[start:end]), end
    if content.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"), start):
        frames, size = _tiff(content[start:])
        return frames, next(_TIFF_PADDING.finditer(content, start + size)).end()
    return _whole_file(content[start:]), len(content)


def _frame(samples: NDArray[Any], peak: float | None = None, mode: str = "") -> Reading:
    """Describe one frame. Without Pillow's `mode`, the channels are grey or RGB, perhaps with alpha."""
    values, peak = np.atleast_3d(samples), peak or full_scale(samples)
    height, width, channels = values.shape
    mode = mode or {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}.get(channels, f"{channels}-channel")
    kind = "grey " if channels == 1 else {"LA": "grey and alpha ", "RGB": ""}.get(mode, f"{mode} ")
    depth = "" if peak in (None, 255) else "16-bit " if peak == 65535 else f"maxval {peak:g} "
    return Reading(values, f"{width}×{height} {depth}{kind}image", peak=peak, has_alpha=mode in ("LA", "RGBA"))


def _netpbm(content: bytes, header: re.Match[bytes]) -> Parts:
    kind, width, height = header[1].decode(), int(header[2]), int(header[3])
    count = width * height * (3 if kind in "36F" else 1)
    check_count(count)
    is_bitmap = kind in "14"
    last = header if is_bitmap else _MAXVAL.match(content, header.end())
    if not (count and last and (gap := _HEADER_END.match(content, last.end()))):
        raise ValueError("its header is not whole")
    maxval, start = 255 if is_bitmap else float(last[1]), gap.end()
    if kind in "fF":  # The rows go from the bottom up, and the scale's sign gives the byte order.
        floats = np.frombuffer(content, "<f4" if maxval < 0 else ">f4", count, start)
        return [_frame(floats.reshape(height, width, -1)[::-1])], start + floats.nbytes
    if not 1 <= maxval <= 65535:
        raise ValueError(f"its maxval is {maxval:g}")
    samples: NDArray[Any]
    if kind in "123":
        text = next(_PLAIN_SAMPLES.finditer(content, start))[0]
        digits = re.sub(rb"#[^\r\n]*", b"", text).decode()
        samples, size = np.fromstring(" ".join(digits) if is_bitmap else digits, np.int32, sep=" "), len(text)
        if digits.isspace() or samples.size != count:
            raise ValueError(f"it does not have the {count:,} samples that its header declares")
    elif is_bitmap:
        packed = np.frombuffer(content, np.uint8, -(-width // 8) * height, start)
        samples, size = np.unpackbits(packed.reshape(height, -1), axis=1, count=width), packed.size
    else:
        samples = np.frombuffer(content, ">u2" if maxval > 255 else "u1", count, start)
        size = samples.nbytes
    samples = np.uint8(255) * (samples == 0) if is_bitmap else samples
    return [_frame(samples.reshape(height, width, -1), maxval)], start + size


def _png_end(content: bytes, start: int) -> int:
    end, name = start + 8, b""
    while name != b"IEND" and end < len(content):
        name = content[end + 4 : end + 8]
        end += 12 + int.from_bytes(content[end : end + 4])
    return end


def _deep_png(content: bytes) -> list[Reading]:
    import png

    if any(name == b"acTL" for name, _ in png.Reader(bytes=content).chunks()):
        raise BadOutput("is an animated PNG in 16-bit colour, which cannot be read whole; use `compare`")
    width, height, rows, info = png.Reader(bytes=content).read()
    check_count(width * height * info["planes"])
    return [_frame(np.array(list(rows), np.uint16).reshape(height, width, info["planes"]))]


def _jpeg_end(content: bytes, start: int) -> int:
    while marker := _JPEG_MARKER.search(content, start):
        if marker[0] == b"\xff\xd9":
            return marker.end()
        start = marker.end() + int.from_bytes(content[marker.end() : marker.end() + 2])
    return len(content)


def _tiff(content: bytes) -> tuple[list[Reading], int]:
    import tifffile

    with tifffile.TiffFile(io.BytesIO(content)) as file:
        pages = [page.aspage() for page in file.pages]
        check_count(sum(page.size for page in pages))
        ends = [sum(strip) for page in pages for strip in zip(page.dataoffsets, page.databytecounts, strict=True)]
        for tag in (tag for page in pages for tag in page.tags):
            ends += [tag.valueoffset + tag.valuebytecount, tag.offset + file.tiff.tagsize + file.tiff.offsetsize]
        if all(page.samplesperpixel == 1 or page.dtype == np.uint8 for page in pages):
            return _by_pillow(content), max(ends)
        return [_frame(np.moveaxis(page.asarray(), page.axes.find("S"), -1)) for page in pages], max(ends)


def _whole_file(content: bytes) -> list[Reading]:
    """Read a format whose end is not known here. If a shorter file gives the same pixels, some bytes went unread."""
    frames = _by_pillow(content)
    declared = {b"BM": int.from_bytes(content[2:6], "little"), b"RI": 8 + int.from_bytes(content[4:8], "little")}
    if declared.get(content[:2]) == len(content):  # BMP and WebP, which may end in metadata
        return frames
    footer = _PCX_PALETTE if content.startswith(b"\n\x05") else _LONGEST_FOOTER
    try:
        shorter = _by_pillow(content[: -footer - 1])
    except MemoryError:
        raise
    except Exception:  # the last bytes are needed
        return frames
    if np.array_equal([each.values for each in shorter], [each.values for each in frames]):
        raise BadOutput(
            "has bytes after its first image, which would go unmeasured; a stream of images must be PNM, PNG, JPEG or"
            " TIFF. Write it as one of those, or use `compare`"
        )
    return frames


def _by_pillow(content: bytes) -> list[Reading]:
    warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # `check_count` is the limit here
    try:
        image = Image.open(io.BytesIO(content))
    except UnidentifiedImageError:
        raise BadOutput('is not an image in a known format; for bare pixels, set read = "binary"') from None
    except Image.DecompressionBombError:
        raise too_many_numbers() from None
    if (deep := _MORE_THAN_8_BITS.get(image.format or "")) and deep.search(content):
        raise BadOutput(f"is {image.format} with over 8 bits a sample, which cannot be read whole; use `compare`")
    frames, count = [], 0
    is_animated_gif = image.format == "GIF" and getattr(image, "is_animated", False)  # its frames change mode
    for frame in ImageSequence.Iterator(image):
        modes = {"1": "L", "P": "RGBA" if "transparency" in frame.info else "RGB", "PA": "RGBA"}
        mode = "RGBA" if is_animated_gif else modes.get(frame.mode, frame.mode)
        count += frame.width * frame.height * Image.getmodebands(mode)
        check_count(count)
        frames.append(_frame(np.asarray(frame if frame.mode == mode else frame.convert(mode)), mode=mode))
    return frames
