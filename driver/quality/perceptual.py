"""The metrics that model eyes and ears. Each returns an error, which is 0 for no change, and VMAF then each frame's.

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
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from looppunch.driver.base.cost import charge
from looppunch.driver.model.accuracy import Measure
from looppunch.driver.quality import video
from looppunch.driver.quality.output import BadOutput
from looppunch.driver.quality.reading import Reading

PACKAGES = {"ssimulacra2": "ssimulacra2", "zimtohrli": "zimtohrli", "vmaf": "av"}
SMALLEST_SIDE = {"ssimulacra2": 8, "vmaf": 32}
VMAF_MODEL = "vmaf_v0.6.1neg"  # "no enhancement gain": sharpening cannot raise the score
ZIMTOHRLI_RATE = 48_000
SSIM_STABILISER = 0.03**2
# Half the impulse response of the recursive Gaussian (Charalampidis, 2016; σ = 1.5) with which SSIMULACRA 2 blurs.
BLUR = (0.264621105, 0.212928592, 0.109335373, 0.036011115, 0.009414368)

_idle: list["subprocess.Popen[bytes]"] = []


def refuse_misfit(metric: str, reading: Reading) -> None:
    """Refuse one of these metrics if its package is missing, or the picture is too small for it or would be clipped."""
    if metric in PACKAGES:
        video.require_media(PACKAGES[metric])
    shape = reading.planes[0] if reading.planes else reading.values.shape[:2] if reading.is_picture else (0,)
    if min(shape) < (side := SMALLEST_SIDE.get(metric, 0)):
        raise BadOutput(
            f'holds {reading.description}, but {metric} needs a picture of {side}×{side} or more; try metric = "psnr"'
        )
    if metric == "ssimulacra2" and ((reading.values < 0) | (reading.values > (reading.peak or 1))).any():
        raise BadOutput(
            f'has samples beyond 0 to {reading.peak or 1:g}, which {metric} cannot see; try metric = "psnr"'
        )


def refuse_unseen_damage(measure: Measure, measures: Sequence[Measure], original: Reading, variant: Reading) -> None:
    """Refuse a change to which the measure's metric is blind, and that none of the other `measures` sees."""
    if measure.metric == "zimtohrli":
        _refuse_delay(original, variant)
    if measure.metric == "vmaf" and all(each.metric == "vmaf" for each in measures if each.read == "video"):
        _refuse_colour_damage(original, variant)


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
    return [float(np.mean(found))]


def _ssimulacra2_score(original: NDArray[Any], variant: NDArray[Any]) -> float:
    """Use the port's constants and score, but blur and stop as the authors' program does, which the port does not.

    Single floats, a plane at a time, are several times as fast as the port's own stages.
    """
    from ssimulacra2 import ssimulacra2 as port

    matrix, bias = port.kOpsinAbsorbanceMatrix.reshape(3, 3).astype(np.float32), np.float32(port.kB0)

    def xyb(linear: NDArray[Any]) -> list[NDArray[Any]]:
        long, medium, short = np.cbrt(np.einsum("ij,jyx->iyx", matrix, linear) + bias) - np.cbrt(bias)
        return [7 * (long - medium) + 0.42, (long + medium) / 2 + 0.01, short - (long + medium) / 2 + 0.55]

    pair: NDArray[Any] = np.empty((2, 3, *original.shape[:2]), np.float32)
    pair[0], pair[1] = np.moveaxis(original, 2, 0), np.moveaxis(variant, 2, 0)
    pair, scales = np.where(pair <= 0.04045, pair / 12.92, ((pair + 0.055) / 1.055) ** 2.4), port.Msssim()
    while len(scales.scales) < port.kNumScales and min(pair.shape[2:]) >= 8:
        if scales.scales:
            pair = np.pad(pair, [(0, 0), (0, 0), *((0, side % 2) for side in pair.shape[2:])], "edge")
            pair = (pair[..., ::2, ::2] + pair[..., 1::2, ::2] + pair[..., ::2, 1::2] + pair[..., 1::2, 1::2]) / 4
        norms = np.array([_norms(*planes) for planes in zip(*map(xyb, pair), strict=True)])
        scales.scales.append(scale := port.MsssimScale())
        scale.avg_ssim, scale.avg_edgediff = norms[:, 0].ravel(), norms[:, 1:].ravel()
    return float(scales.score())


def _norms(one: NDArray[Any], two: NDArray[Any]) -> list[tuple[float, float]]:
    """Return the 1-norm and the 4-norm of two planes' dissimilarity, of the edges added, and of the detail lost."""
    means, change = (_blurred(one), _blurred(two)), one - two
    shift = np.square(means[0] - means[1])
    spread = _blurred(one * one + two * two) - np.square(means[0]) - np.square(means[1]) + SSIM_STABILISER
    dissimilarity = shift + (1 - shift) * (_blurred(change * change) - shift) / spread  # no near equals are subtracted
    before = np.abs(one - means[0])
    edges = (np.abs(two - means[1]) - before) / (1 + before)
    maps = (np.maximum(each, 0) for each in (dissimilarity, edges, -edges))
    return [(float(each.mean()), float(np.square(np.square(each)).mean()) ** 0.25) for each in maps]


def _blurred(plane: NDArray[Any]) -> NDArray[Any]:
    taps, reach = np.array([*BLUR[:0:-1], *BLUR], np.float32), len(BLUR) - 1
    rows = np.einsum("ijk,k->ij", sliding_window_view(np.pad(plane, reach), len(taps), 0), taps)
    return np.convolve(rows.ravel(), taps, "same").reshape(rows.shape)[:, reach:-reach]


def zimtohrli(original: Reading, variant: Reading) -> list[float]:
    from scipy.signal import resample_poly
    from zimtohrli import Pyohrli

    signals = [resample_poly(each.values, ZIMTOHRLI_RATE, each.rate).T for each in (original, variant)]
    channels = max(map(len, signals))
    pairs = zip(*(np.broadcast_to(each, (channels, each.shape[1])) for each in signals), strict=True)
    return [max(0.0 if np.array_equal(*pair) else float(Pyohrli().distance(*pair)) for pair in pairs)]


def _refuse_delay(original: Reading, variant: Reading) -> None:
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
        frames = [1 - each["metrics"]["vmaf"] / 100 for each in json.loads(log.read_text())["frames"]]
    return [float(np.mean(frames)), *frames]


def _refuse_colour_damage(original: Reading, variant: Reading) -> None:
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
    gc.freeze()  # so that the collection after each video has little to look at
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
