"""Read outputs that are arrays already: raw binary, `.npy`, images and WAV.

Values keep their stored type, so a cached 8-bit image costs one byte a sample. Each reader checks the size that a
header declares before it loads anything, since a perforated program can write any header.
"""

import struct
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from looppunch.driver.accuracy.output import BadOutput
from looppunch.driver.accuracy.reading import Reading, check_count, counted, too_many_numbers
from looppunch.driver.accuracy.settings import Measure

_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_STREAMED = 0x7FFF0000  # A writer that cannot seek back declares at least this many bytes.


def _full_scale(values: NDArray[Any]) -> float | None:
    """Narrow integers are samples that use their type's range; wider types say nothing about the scale."""
    narrow = values.dtype.kind in "iu" and values.dtype.itemsize <= 2
    return float(np.iinfo(values.dtype).max) if narrow else None


def read_binary(path: Path, measure: Measure) -> Reading:
    dtype = np.dtype(measure.dtype).newbyteorder("<" if measure.byte_order == "little" else ">")
    count, rest = divmod(path.stat().st_size - measure.offset, dtype.itemsize)
    if count <= 0:
        raise BadOutput(f"holds no {measure.dtype} after its first {counted(measure.offset, 'byte')}")
    if rest:
        raise BadOutput(
            f"ends {counted(rest, 'byte')} into a {measure.dtype}; it is cut short, or check `dtype` and `offset`"
        )
    check_count(count)
    values = np.fromfile(path, dtype, offset=measure.offset)
    return Reading(values, counted(values.size, f"{measure.dtype} number"), peak=_full_scale(values))


def read_npy(path: Path) -> Reading:
    try:
        mapped = np.lib.format.open_memmap(path, mode="r")
    except Exception as error:  # numpy's header parser lets several kinds through
        raise BadOutput(f"is not a whole .npy array of numbers: {error}") from None
    if mapped.dtype.kind not in "biufc":
        raise BadOutput(f"holds elements of type {mapped.dtype}, which are not plain numbers; use `compare`")
    if not mapped.size:
        raise BadOutput("holds an empty array")
    check_count(mapped.size)
    values = np.array(mapped, ndmin=1, order="C")
    if values.dtype.kind == "c":
        values = np.stack([values.real, values.imag], axis=-1)
    return Reading(values, f"{'×'.join(map(str, values.shape))} array", peak=_full_scale(values))


def read_image(path: Path) -> Reading:
    """Rows × columns × channels. The frames of an animation stand one below the other."""
    from PIL import Image, ImageSequence, UnidentifiedImageError

    warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # `check_count` is the limit here
    try:
        with Image.open(path) as image:
            width, height = image.size
            mode = {"1": "L", "P": "RGBA" if "transparency" in image.info else "RGB"}.get(image.mode, image.mode)
            count = getattr(image, "n_frames", 1)
            check_count(width * height * count * Image.getmodebands(mode))
            frames = [np.asarray(f if f.mode == mode else f.convert(mode)) for f in ImageSequence.Iterator(image)]
            values = np.atleast_3d(np.concatenate(frames))
    except UnidentifiedImageError:
        raise BadOutput('is not an image in a known format; for bare pixels, set read = "binary"') from None
    except Image.DecompressionBombError:
        raise too_many_numbers() from None
    except BadOutput:
        raise
    except Exception as error:  # each of Pillow's decoders fails in its own way
        raise BadOutput(f"is a damaged or incomplete image: {error}") from None
    kind = {1: "grey ", 2: "grey and alpha ", 3: ""}.get(values.shape[2], f"{mode} ")
    peak = 65535.0 if mode == "I" else _full_scale(values)  # Pillow widens 16-bit PGM to mode I
    depth = "16-bit " if peak == 65535 else ""
    description = f"{width}×{height} {depth}{kind}image" + (f" of {count} frames" if count > 1 else "")
    return Reading(values, description, peak=peak)


def read_wav(path: Path) -> Reading:
    """Frames × channels, from -1 to 1. The standard library's reader takes neither float nor extensible files."""
    chunks = _wav_chunks(memoryview(path.read_bytes()))
    if len(chunks.get(b"fmt ", b"")) < 16 or b"data" not in chunks:
        raise BadOutput("is a WAV file that lacks its format or its samples")
    form, data = chunks[b"fmt "], chunks[b"data"]
    encoding, channels, rate, _, _, bits = struct.unpack_from("<HHIIHH", form)
    if encoding == _EXTENSIBLE and len(form) >= 26:
        (encoding,) = struct.unpack_from("<H", form, 24)
    if not channels or bits not in {_PCM: (8, 16, 24, 32), _FLOAT: (32, 64)}.get(encoding, ()):
        raise BadOutput(f"is a WAV file in encoding {encoding} with {bits} bits; only PCM and float are read")
    size = bits // 8
    if not data or len(data) % (size * channels):
        raise BadOutput("is a WAV file that is cut short, or whose header declares no samples")
    check_count(len(data) // size)
    samples: NDArray[Any]
    if encoding == _FLOAT:
        samples = np.frombuffer(data, f"<f{size}")
    elif bits == 8:
        samples = (np.frombuffer(data, np.uint8).astype(np.float32) - 128) / 128
    else:
        widened = np.zeros((len(data) // size, 4), np.uint8)
        widened[:, 4 - size :] = np.frombuffer(data, np.uint8).reshape(-1, size)
        samples = np.divide(widened.view("<i4"), 2**31, dtype=np.float64 if bits == 32 else np.float32)
    values = samples.reshape(-1, channels)
    return Reading(values, f"{counted(len(values), 'sample')} at {rate} Hz in {counted(channels, 'channel')}", peak=1.0)


def _wav_chunks(content: memoryview) -> dict[bytes, memoryview]:
    if bytes(content[:4]) != b"RIFF" or bytes(content[8:12]) != b"WAVE":
        raise BadOutput('is not a WAV file; for bare samples, set read = "binary"')
    chunks: dict[bytes, memoryview] = {}
    position = 12
    while position + 8 <= len(content) and not {b"fmt ", b"data"} <= chunks.keys():
        name, size = struct.unpack_from("<4sI", content, position)
        chunks[name] = content[position + 8 : position + 8 + size]
        if len(chunks[name]) < size < _STREAMED:
            raise BadOutput(f"is a WAV file that is cut short: {len(chunks[name]):,} of {counted(size, 'byte')}")
        position += 8 + size + size % 2
    return chunks
