"""`measure.py PROJECT INPUT OUTPUT` prints the figures of an output, for which lower is better, or fails on it.

It runs for every output of every variant, so it imports only what starts quickly. Debian's decoders read the outputs.
"""

import gzip
import math
import re
import subprocess
import sys
import wave
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

PARTS, MOST_IMBALANCE = 64, 1.05
MOST_COLOURS = 256
TEMPO, WINDOW = 0.8, 4096
INAUDIBLE = 0.012  # added to a distance, so that one near 0 may still grow a little


def require(holds: object, problem: str) -> None:
    if not holds:
        sys.exit(problem)


def decoded(*command: str | Path) -> bytes:
    done = subprocess.run(command, capture_output=True)
    require(not done.returncode and not done.stderr, f"{command[0]} rejects it: {done.stderr.decode(errors='replace')}")
    return done.stdout


def rms_error(original: Sequence[int], result: Sequence[int]) -> float:
    require(len(original) == len(result), f"it has {len(result)} samples, not {len(original)}")
    return math.dist(original, result) / math.sqrt(len(original))


def read_ppm(data: bytes) -> tuple[tuple[bytes, ...], bytes]:
    """The width and height, and the samples."""
    header = re.match(rb"P6\s+(\d+)\s+(\d+)\s+255\s", data)
    if not header:
        sys.exit("it is no 8-bit PPM image")
    return header.groups(), data[header.end() :]


def photo_error(photo: Path, result: bytes) -> float:
    (size, samples), (result_size, result_samples) = read_ppm(photo.read_bytes()), read_ppm(result)
    require(size == result_size, "its width or height has changed")
    return rms_error(samples, result_samples)


def zopfli(text: Path, output: Path) -> list[float]:
    require(gzip.decompress(output.read_bytes()) == text.read_bytes(), "it does not decompress to the input")
    return [output.stat().st_size]


def libwebp(photo: Path, output: Path) -> list[float]:
    return [photo_error(photo, decoded("dwebp", "-quiet", "-ppm", output, "-o", "-")), output.stat().st_size]


def read_wav(music: Path) -> bytes:
    with wave.open(str(music)) as original:
        return original.readframes(original.getnframes())


def lame(music: Path, output: Path) -> list[float]:
    import numpy as np
    from zimtohrli import Pyohrli

    sides = read_wav(music), decoded("mpg123", "--quiet", "--no-resync", "--stdout", output)
    require(len(sides[0]) == len(sides[1]), f"it decodes to {len(sides[1])} bytes, not {len(sides[0])}")
    original, result = (np.frombuffer(side, np.int16).reshape(-1, 2).T / 32768 for side in sides)
    return [INAUDIBLE + max(map(Pyohrli().distance, original, result))]


def flac(music: Path, output: Path) -> list[float]:
    raw = "--force-raw-format", "--endian=little", "--sign=signed"
    require(decoded("flac", "-s", "-d", "-c", *raw, output) == read_wav(music), "it does not decode to the input")
    return [output.stat().st_size]


def metis(graph: Path, output: Path) -> list[float]:
    neighbours = graph.read_bytes().splitlines()[1:]
    parts = [int(word) for word in output.read_bytes().split()]
    require(len(parts) == len(neighbours), f"it places {len(parts)} vertices, not {len(neighbours)}")
    sizes = Counter(parts)
    require(sizes.keys() == set(range(PARTS)), f"its parts are not 0 to {PARTS - 1}")
    require(max(sizes.values()) <= MOST_IMBALANCE * len(parts) / PARTS, "its largest part is too large")
    part_of = {b"%d" % vertex: part for vertex, part in enumerate(parts, 1)}
    ends = sum(part_of[other] != own for own, line in zip(parts, neighbours, strict=True) for other in line.split())
    return [ends // 2]


def libimagequant(photo: Path, output: Path) -> list[float]:
    result = output.read_bytes()
    error, samples = photo_error(photo, result), read_ppm(result)[1]
    colours = set(zip(samples[0::3], samples[1::3], samples[2::3], strict=True))
    require(len(colours) <= MOST_COLOURS, f"it has {len(colours)} colours")
    return [error]


def libsquish(photo: Path, output: Path) -> list[float]:
    return [photo_error(photo, output.read_bytes())]


def soundtouch(music: Path, output: Path) -> list[float]:
    """Spectral convergence: how far the output's short-time magnitudes are from the input's at the matching times."""
    import numpy as np

    original, result = (np.frombuffer(read_wav(side), np.int16).reshape(-1, 2) for side in (music, output))
    require(abs(len(result) - len(original) / TEMPO) <= 1, f"it has {len(result)} frames for {len(original)}")
    starts = np.arange(0, len(original) - WINDOW, WINDOW // 2)
    wanted, found = (
        abs(np.fft.rfft(np.lib.stride_tricks.sliding_window_view(side, WINDOW, axis=0)[at] * np.hanning(WINDOW)))
        for side, at in ((original, starts), (result, (starts / TEMPO).astype(int)))
    )
    return [float(np.sqrt(np.square(wanted - found).sum() / np.square(wanted).sum()))]


if __name__ == "__main__":
    projects = zopfli, libwebp, lame, metis, libimagequant, flac, libsquish, soundtouch
    measures = {measure.__name__: measure for measure in projects}
    name, given, written = sys.argv[1:]
    print(*measures[name](Path(given), Path(written)))
