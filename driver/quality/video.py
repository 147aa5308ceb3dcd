"""Read video with PyAV, as one row of samples for each frame: its planes as stored, brightness first."""

import io
import re
import zlib
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from looppunch.driver.base.files import head
from looppunch.driver.base.words import counted
from looppunch.driver.quality.output import BadOutput
from looppunch.driver.quality.reading import MAX_BYTES, Reading

_PLANAR = re.compile(r"(yuv[ja]?4\d\dp|gray)(\d\dle)?")
_NO_TIMESTAMPS = 0x80  # FFmpeg's flag for a bare stream, whose times it guesses
_LOCAL = {"protocol_whitelist": "none"}  # a playlist must not lead to other files or hosts


def require_media(package: str) -> None:
    if not find_spec(package):
        raise BadOutput(f"needs the package {package}. Install it with: pip install 'looppunch[media]'")


def read_video(path: Path) -> Reading:
    require_media("av")
    import av

    rows, forms, sums = list[NDArray[Any]](), set(), dict[str, int]()
    times, shown = list[Any](), dict[str, object]()
    try:
        with path.open("rb") as file, av.open(file, "r", options=_LOCAL) as container:
            if not container.streams.video:
                raise BadOutput("holds no video")
            stream = container.streams.video[0]
            stream.codec_context.options = {"err_detect": "explode", "threads": "1"}
            for packet in container.demux():
                if packet.stream.index != stream.index:
                    name = f"{packet.stream.type} stream {packet.stream.index}"
                    sums[name] = zlib.crc32(bytes(packet), sums.get(name, 0))
                    continue
                for frame in stream.decode(packet):
                    if frame.is_corrupt:
                        raise BadOutput(f"is damaged in frame {len(rows)}")
                    times.append(frame.pts)
                    shown.setdefault("full range", frame.color_range == 2)
                    if not _PLANAR.fullmatch(frame.format.name):
                        if frame.format.has_palette or any(each.is_alpha for each in frame.format.components):
                            opacity = frame.to_ndarray(format="rgba")[..., 3].tobytes()
                            sums["opacity"] = zlib.crc32(opacity, sums.get("opacity", 0))
                        frame = frame.reformat(format="yuv444p")
                    bits, planes = frame.format.components[0].bits, planes_of(frame)
                    forms.add((frame.format.name.replace("yuvj", "yuv"), bits, tuple(each.shape for each in planes)))
                    rows.append(np.concatenate([each.ravel() for each in planes]))
                    if len(rows) * rows[0].nbytes > MAX_BYTES:
                        raise BadOutput(f"decodes to over {MAX_BYTES >> 20} MB, the limit; use a shorter clip")
            shown |= {"rate": stream.average_rate, "pixel shape": stream.sample_aspect_ratio or 1, **container.metadata}
            shown |= {key: getattr(stream.codec_context, key) for key in ("colorspace", "color_primaries", "color_trc")}
            shown |= {key: f"CRC {each:08x}" for key, each in sums.items()}
            if None not in times and not container.format.flags & _NO_TIMESTAMPS:
                shown["frame times"] = f"CRC {zlib.crc32(np.sort(times).tobytes()):08x}"
            if container.format.name == "yuv4mpegpipe":  # its reader passes over a last frame that is cut short
                shown |= {"header": head(path).partition(b"\n")[0], "bytes": path.stat().st_size}
    except (av.FFmpegError, OSError) as error:
        raise BadOutput(f"is no whole video: {error.strerror}, after {counted(len(rows), 'frame')}") from None
    if len(forms) != 1:
        raise BadOutput("has frames of different sizes; use `compare`" if forms else "holds no whole frame")
    name, bits, shapes = forms.pop()
    rest = "".join(f"{key}: {each}\n" for key, each in shown.items())
    description = f"{shapes[0][1]}×{shapes[0][0]} {name} video of {counted(len(rows), 'frame')}"
    return Reading(np.stack(rows), description, peak=2**bits - 1, rest=rest, frames=len(rows), planes=shapes)


def planes_of(frame: Any) -> list[NDArray[Any]]:
    """Return views of a planar frame's samples."""
    dtype = np.uint8 if frame.format.components[0].bits <= 8 else np.uint16
    return [np.frombuffer(each, dtype).reshape(each.height, -1)[:, : each.width] for each in frame.planes]


def split_planes(row: NDArray[Any], shapes: tuple[tuple[int, int], ...]) -> list[NDArray[Any]]:
    pieces = np.split(row, np.cumsum([height * width for height, width in shapes[:-1]], dtype=int))
    return [piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=True)]


def frame_in_colour(path: Path, number: int) -> NDArray[Any]:
    import av

    with path.open("rb") as file, av.open(file, "r", options=_LOCAL) as container:
        return next(each for n, each in enumerate(container.decode(video=0)) if n == number).to_ndarray(format="rgb24")


def read_sound(content: bytes) -> tuple[NDArray[Any], int] | None:
    """Return the samples and the rate of a sound such as AAC; None if it is no sound, or PyAV is missing."""
    if not find_spec("av"):
        return None
    import av

    try:
        with av.open(io.BytesIO(content), "r", options=_LOCAL) as container:
            resampler, is_sound = av.AudioResampler("fltp"), container.streams.audio and not container.streams.video
            frames = [out for each in container.decode(audio=0) for out in resampler.resample(each)] if is_sound else []
    except (av.FFmpegError, OSError, ValueError):
        return None
    return (np.hstack([each.to_ndarray() for each in frames]).T.copy(), frames[0].sample_rate) if frames else None
