"""Read raw binary, `.npy` and WAV. Values keep their stored type, so that cached readings stay small."""

import io
import math
import re
from pathlib import Path

import numpy as np

from looppunch.driver.model.accuracy import Measure
from looppunch.driver.quality.output import BadOutput
from looppunch.driver.quality.reading import Parts, Reading, check_count, counted, full_scale

_WAV_START = re.compile(rb"RIFF....WAVE", re.DOTALL)
_STREAMED = 0x7FFF0000  # A writer that cannot seek back declares at least this many bytes.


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
    return Reading(values, counted(values.size, f"{measure.dtype} number"), peak=full_scale(values))


def decode_npy(content: bytes, start: int) -> Parts:
    file, npy = io.BytesIO(content), np.lib.format
    file.seek(start)
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, is_fortran, dtype = read_header(file)
    if dtype.kind not in "biufc":
        raise BadOutput(f"holds elements of type {dtype}, which are not plain numbers; use `compare`")
    if math.prod(shape) <= 0:
        raise BadOutput("holds an empty array")
    stored = np.frombuffer(content, dtype, math.prod(shape), file.tell())
    values = np.ascontiguousarray(stored.reshape(shape, order="F" if is_fortran else "C"))
    if dtype.kind == "c":
        values = np.stack([values.real, values.imag], axis=-1)
    description = f"{'×'.join(map(str, values.shape))} array"
    return [Reading(values, description, peak=full_scale(values))], file.tell() + stored.nbytes


def decode_wav(content: bytes, start: int) -> Parts:
    """Return the samples as frames × channels, from -1 to 1."""
    import soundfile

    if not _WAV_START.match(content, start):
        raise BadOutput('is not a WAV file; for bare samples, set read = "binary"')
    following = _WAV_START.search(content, start + 1)
    wav = content[start : following.start() if following else None]
    file = io.BytesIO(wav)
    with soundfile.SoundFile(file) as sound:
        first = file.tell()
        check_count(sound.frames * sound.channels)
        values = sound.read(sound.frames, "float64" if sound.subtype in ("PCM_32", "DOUBLE") else "float32", True)
    # libsndfile says nothing where the samples are fewer or more than the header declares.
    declared = int.from_bytes(wav[first - 4 : first], "little")
    if not values.size or len(wav) - first < declared < _STREAMED:
        raise BadOutput("is a WAV file that is cut short, or whose header declares no samples")
    end = min(first + declared + declared % 2, len(wav))
    if re.match(rb"[\w ]{4}", wav[end : end + 4]):  # further chunks, such as a title
        end = max(end, min(8 + int.from_bytes(wav[4:8], "little"), len(wav)))
    description = f"{counted(len(values), 'sample')} at {sound.samplerate} Hz in {counted(sound.channels, 'channel')}"
    return [Reading(values, description, peak=1.0)], start + end
