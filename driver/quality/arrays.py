"""Read raw binary, `.npy` and sound. Values keep their stored type, so that cached readings stay small."""

import ctypes
import hashlib
import io
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from looppunch.driver.base.words import counted
from looppunch.driver.model.accuracy import Measure
from looppunch.driver.quality import video
from looppunch.driver.quality.output import BadOutput
from looppunch.driver.quality.reading import MAX_BYTES, Parts, Reading, check_count, full_scale

_START = re.compile(rb'(?s)RIFF....WAVE|OggS\0\x02|fLaC[\0\x80]\0\0"')
_UNREAD = {"FLAC": MAX_BYTES, "OGG": MAX_BYTES, "MP3": 4096}  # what a decoder may leave unread of its own stream
_BLOCK = 1 << 20
_LIBC, _STDERR_LOCK = ctypes.CDLL(None), threading.Lock()
_LIBC.fopen.restype = ctypes.c_void_p
_NULL_STREAM = _LIBC.fopen(b"/dev/null", b"we")


def read_binary(path: Path, measure: Measure) -> Reading:
    dtype = np.dtype(measure.dtype).newbyteorder("<" if measure.byte_order == "little" else ">")
    count, rest = divmod(path.stat().st_size - measure.offset, dtype.itemsize)
    if count <= 0 or rest:
        after = f"after its first {counted(measure.offset, 'byte')}"
        raise BadOutput(f"is no whole array of {measure.dtype} {after}; it is cut short, or check `dtype` and `offset`")
    check_count(count)
    values = np.fromfile(path, dtype, offset=measure.offset)
    return Reading(values, counted(values.size, f"{measure.dtype} number"), peak=full_scale(values))


def decode_npy(content: bytes, start: int) -> Parts:
    file = io.BytesIO(content)
    file.seek(start)
    values = np.atleast_1d(np.lib.format.read_array(file))
    if values.dtype.kind not in "biufc" or not values.size:
        raise BadOutput(f"holds no plain numbers, but {counted(values.size, 'element')} of type {values.dtype}")
    if values.dtype.kind == "c":
        values = np.stack([values.real, values.imag], axis=-1)
    description = f"{'×'.join(map(str, values.shape))} array"
    return [Reading(np.ascontiguousarray(values), description, peak=full_scale(values))], file.tell()


@contextmanager
def _c_stderr_discarded() -> Iterator[None]:
    """Silence libmpg123, which libsndfile cannot. Only C's `stderr` moves, which Python does not write through."""
    is_variable = hasattr(_LIBC, "gnu_get_libc_version")  # outside glibc, it may be a constant
    stream = ctypes.c_void_p.in_dll(_LIBC, "stderr") if is_variable else ctypes.c_void_p()
    with _STDERR_LOCK:
        usual, stream.value = stream.value, _NULL_STREAM or stream.value
        try:
            yield
        finally:
            stream.value = usual


@_c_stderr_discarded()
def decode_sound(content: bytes, start: int) -> Parts:
    """Return the samples as frames × channels, from -1 to 1. PyAV, if installed, reads what libsndfile cannot."""
    import soundfile

    following = (each.start() for each in _START.finditer(content, start + 1) if content.startswith(each[0][:4], start))
    whole = content[start : next(following, None)]
    file, blocks = io.BytesIO(whole), list[np.ndarray]()
    try:
        sound = soundfile.SoundFile(file)
    except soundfile.LibsndfileError as error:
        if start or not (decoded := video.read_sound(content)):
            raise BadOutput(f'is no sound: {error.error_string} For bare samples, set read = "binary"') from None
        return [_sound(*decoded)], len(content)
    with sound:
        dtype = "float64" if sound.subtype in ("PCM_32", "DOUBLE") else "float32"
        while (block := sound.read(_BLOCK // sound.channels, dtype, True)).size:  # a stream may declare no length
            blocks.append(block)
            check_count(len(blocks) * _BLOCK)
        if not blocks:
            raise BadOutput("holds no samples, or its header declares none")
        end = len(whole) if len(whole) - file.tell() <= _UNREAD.get(sound.format, 0) else file.tell()
        tags = "".join(f"{name}: {text}\n" for name, text in sound.copy_metadata().items())
        tags += "".join(re.findall(r".*should be.*\n", sound.extra_info))  # a header's errors, which others may trust
        values = np.concatenate(blocks)
        if whole.startswith(b"fLaC") and any(declared := whole[26:42]):  # libsndfile checks only each frame's CRC
            width = {"PCM_S8": 1, "PCM_16": 2, "PCM_24": 3}.get(sound.subtype, 4)
            stored = (values * 2.0 ** (8 * width - 1)).astype("<i4").view(np.uint8).reshape(-1, 4)[:, :width]
            if hashlib.md5(stored.tobytes(), usedforsecurity=False).digest() != declared:
                raise BadOutput("is a FLAC file whose MD5 checksum is not that of its samples")
    return [_sound(values, sound.samplerate, tags)], start + end + (whole[end : end + end % 2] == b"\0")


def _sound(values: np.ndarray, rate: int, tags: str = "") -> Reading:
    description = f"{counted(len(values), 'sample')} at {rate} Hz in {counted(values.shape[1], 'channel')}"
    return Reading(values, description, peak=1.0, rest=tags, rate=rate)
