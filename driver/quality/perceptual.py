"""The metrics that model eyes and ears. Each returns an error for each frame or channel, which is 0 for no change.

They cost more than most runs, and some hold the interpreter's lock, so they run in processes of their own, one for each
job that is judging. Such a process ends when its input is closed, and so with the one that started it.
"""

import gc
import io
import json
import math
import os
import pickle
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from looppunch.driver.base.cost import charge
from looppunch.driver.quality import video
from looppunch.driver.quality.output import BadOutput
from looppunch.driver.quality.reading import Reading

PACKAGES = {"ssimulacra2": "ssimulacra2", "zimtohrli": "zimtohrli", "vmaf": "av"}
SMALLEST_SIDE = {"ssimulacra2": 8, "vmaf": 32}
VMAF_MODEL = "vmaf_v0.6.1neg"  # "no enhancement gain": sharpening cannot raise the score
ZIMTOHRLI_RATE = 48_000
# Half the impulse response of the recursive Gaussian (Charalampidis, 2016; σ = 1.5) with which SSIMULACRA 2 blurs.
BLUR = (0.264621105, 0.212928592, 0.109335373, 0.036011115, 0.009414368)

_idle: list["subprocess.Popen[bytes]"] = []


def errors(metric: str, original: Reading, variant: Reading) -> list[float]:
    try:
        process = _idle.pop()
    except IndexError:
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment,
            start_new_session=True,
        )
    assert process.stdin and process.stdout
    try:
        pickle.dump((metric, replace(original, rest=""), replace(variant, rest="")), process.stdin, 5)
        process.stdin.flush()
        answer, seconds = pickle.load(process.stdout)
    except (EOFError, BrokenPipeError):
        raise MemoryError(f"the process that computes {metric} ended with status {process.wait()}") from None
    _idle.append(process)
    charge(seconds)
    if isinstance(answer, str):
        raise BadOutput(f"cannot be scored with {metric}: {answer}")
    return list(answer)


def ssimulacra2(original: Reading, variant: Reading) -> list[float]:
    """1 − score/100. A picture with transparency scores its worse against a dark and a light background."""
    peak, found = original.peak or 1, []
    for pair in zip(*(np.split(each.values, original.frames) for each in (original, variant)), strict=True):
        pictures = [np.clip(np.nan_to_num(each.astype(np.float32)) / np.float32(peak), 0, 1) for each in pair]
        views = [pictures]
        if pair[0].shape[2] % 2 == 0:
            views = [[each[..., :-1] + grey * (1 - each[..., -1:]) for each in pictures] for grey in (0.1, 0.9)]
        found.append(max(1 - _ssimulacra2_score(*view) / 100 for view in views))
    return found


def _ssimulacra2_score(original: NDArray[Any], variant: NDArray[Any]) -> float:
    """Use the port's stages, but blur and stop as the authors' program does, which the port does not."""
    from scipy.ndimage import correlate1d
    from ssimulacra2 import ssimulacra2 as port

    def blurred(planes: NDArray[Any]) -> Any:
        taps = [*BLUR[:0:-1], *BLUR]
        return correlate1d(correlate1d(planes, taps, 0, mode="constant"), taps, 1, mode="constant")

    linear = [port.srgb_to_linear(255 * np.broadcast_to(each, (*each.shape[:2], 3))) for each in (original, variant)]
    scales = port.Msssim()
    while len(scales.scales) < port.kNumScales and min(linear[0].shape[:2]) >= 8:
        linear = [port.downsample(each, 2, 2) for each in linear] if scales.scales else linear
        one, two = (port.make_positive_xyb(port.linear_rgb_to_xyb(each)) for each in linear)
        means, scale = (blurred(one), blurred(two)), port.MsssimScale()
        scale.avg_ssim = port.ssim_map(*means, blurred(one * one + two * two), 0, blurred(one * two))
        scale.avg_edgediff = port.edge_diff_map(one, means[0], two, means[1])
        scales.scales.append(scale)
    return float(scales.score())


def zimtohrli(original: Reading, variant: Reading) -> list[float]:
    from scipy.signal import resample_poly
    from zimtohrli import Pyohrli

    signals = [resample_poly(each.values, ZIMTOHRLI_RATE, each.rate).T for each in (original, variant)]
    channels = max(map(len, signals))
    pairs = zip(*(np.broadcast_to(each, (channels, each.shape[1])) for each in signals), strict=True)
    return [0.0 if np.array_equal(*pair) else float(Pyohrli().distance(*pair)) for pair in pairs]


def refuse_delay(original: Reading, variant: Reading) -> None:
    """Refuse a sound of which a shift in time would remove most of the error, since Zimtohrli aligns what it hears."""
    from scipy.fft import irfft, next_fast_len, rfft

    size = next_fast_len(2 * len(original.values), real=True)
    for one, two in zip(original.values.T, variant.values.T, strict=True):
        lag = int(irfft(rfft(two, size) * rfft(one, size).conj(), size).argmax())
        lag = lag - size if lag > size // 2 else lag
        if lag and abs(lag) < len(one) / 2:
            shifted = two[lag:] - one[:-lag] if lag > 0 else two[:lag] - one[-lag:]
            if np.square(shifted).mean() < np.square(two - one).mean() / 2:
                raise BadOutput(f"is {abs(lag):,} samples {'behind' if lag > 0 else 'ahead of'} the original's")


def vmaf(original: Reading, variant: Reading) -> list[float]:
    """1 − score/100, of the brightness alone."""
    import av

    (height, width), bits = original.planes[0], round(math.log2((original.peak or 255) + 1))
    form, base = "yuv420p" + f"{bits}le" * (bits > 8), Fraction(1, 25)
    with tempfile.TemporaryDirectory() as folder:
        log, graph = Path(folder, "scores"), av.filter.Graph()
        sources = [
            graph.add_buffer(width=width, height=height, format=av.VideoFormat(form), time_base=base) for _ in range(2)
        ]
        scorer = graph.add("libvmaf", model=f"version={VMAF_MODEL}", log_fmt="json", log_path=str(log))
        for place, source in enumerate(sources):
            source.link_to(scorer, 0, place)
        scorer.link_to(graph.add("buffersink"))
        graph.configure()
        for number, rows in enumerate([*zip(variant.values, original.values, strict=True), (None, None)]):
            for source, row in zip(sources, rows, strict=True):
                frame = None
                if row is not None:
                    frame = av.VideoFrame(width, height, form)
                    frame.pts, frame.time_base = number, base
                    video.planes_of(frame)[0][:] = row[: width * height].reshape(height, width)
                source.push(frame)
            with suppress(av.BlockingIOError, av.EOFError):
                while True:
                    graph.pull()
        del graph, sources, source, scorer
        gc.collect()  # the filter writes its log when it is freed
        return [1 - each["metrics"]["vmaf"] / 100 for each in json.loads(log.read_text())["frames"]]


def refuse_colour_damage(original: Reading, variant: Reading) -> None:
    """Refuse a video whose colour changed far more than its brightness, which is all that VMAF sees."""
    bright, level = math.prod(original.planes[0]), (original.peak or 255) / 255
    for number, (one, two) in enumerate(zip(original.values, variant.values, strict=True)):
        squares = np.square(one.astype(np.float32) - two)
        if squares.size > bright and squares[bright:].mean() ** 0.5 > 2 * squares[:bright].mean() ** 0.5 + level:
            raise BadOutput(
                f"has its colour changed in frame {number} by far more than its brightness, which is all that VMAF "
                'sees. To measure that, add a measure with read = "video" and metric = "psnr"'
            )


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # whatever a library prints
    requests = io.BufferedReader(io.FileIO(0))
    while requests.peek(1):
        metric, original, variant = pickle.load(requests)
        began = time.process_time()
        try:
            answer = globals()[metric](original, variant)
        except MemoryError:
            raise
        except Exception as error:  # each library fails in its own way
            answer = f"{type(error).__name__}: {error}"
        answers.write(pickle.dumps((answer, time.process_time() - began)))


if __name__ == "__main__":
    _serve()
