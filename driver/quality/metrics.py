"""The metrics. Each gives a loss at every place, and its error is the mean, the root of the mean, or the largest.

Arrays are taken a piece at a time, which keeps a 100 MB image from becoming several gigabytes of doubles.
"""

import itertools
import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from looppunch.driver.model.accuracy import Measure
from looppunch.driver.quality.reading import Floats

LARGEST_ERROR = 1e100  # stands in for an overflow, and still leaves room to add errors up
PIECE = 1 << 14  # numbers: few enough that the allocator reuses their memory, and does not map it anew
TILE = 96  # pixels a side, likewise
SSIM_WINDOW = 7  # pixels a side; `_window_sums` is written for this size


@np.errstate(all="ignore")
def error(measure: Measure, scale: float, original: NDArray[Any], variant: NDArray[Any]) -> float:
    split = _tiles if measure.metric == "ssim" else partial(_pieces, row=len(measure.weights or [1]))
    parts = (_losses(measure, scale, *pair) for pair in zip(split(original), split(variant), strict=True))
    if measure.metric in ("max", "max-relative") or not scale:  # any change to an output of zeros is 100%
        return max(float(part.max()) for part in parts)
    total, count = np.sum([(part.sum(), part.size) for part in parts], axis=0)
    return float(total / count) ** (0.5 if measure.metric in ("nrmse", "psnr") else 1)


def _losses(measure: Measure, scale: float, original: NDArray[Any], variant: NDArray[Any]) -> NDArray[Any]:
    """Return each place's part of the error. For SSIM a place is a whole window, so there are fewer.

    A zero that changes counts as 100%, or as its new size over `scale` if that is more, so neither a small nor a wild
    change from zero goes unseen.
    """
    if measure.metric == "ssim":
        return 1 - _similarities(original, variant, scale)
    original = finite(original)
    change: Floats = original - finite(variant)
    change = np.maximum(change if measure.better == "higher" else -change, 0) if measure.better else np.abs(change)
    match measure.metric:
        case "distortion" | "max-relative":
            change = np.where(original == 0, np.maximum(change > 0, change / scale), change / np.abs(original))
            return np.where(measure.weights, change * measure.weights, 0) if measure.weights else change
        case "nrmse" | "psnr":
            return np.square(change / scale) if scale else change > 0
        case "mismatch":
            return change > measure.tolerance
    return change


def bounded(error: float) -> float:
    return min(max(error, 0.0), LARGEST_ERROR) if math.isfinite(error) else LARGEST_ERROR


def finite(values: NDArray[Any]) -> Floats:
    """Return a copy in doubles, with 0 for each NaN and infinity."""
    return (np.where(np.isfinite(values), values, 0) if values.dtype.kind == "f" else values).astype(np.float64)


def _pieces(values: NDArray[Any], row: int = 1) -> list[NDArray[Any]]:
    rows, step = values.reshape(-1, row), max(PIECE // row, 1)
    return [rows[top : top + step] for top in range(0, len(rows), step)]


def _tiles(picture: NDArray[Any]) -> list[NDArray[Any]]:
    """Return parts of a picture that between them hold each of SSIM's windows once."""
    margin = SSIM_WINDOW - 1
    spans = ([slice(at, at + TILE + margin) for at in range(0, size - margin, TILE)] for size in picture.shape[:2])
    return [picture[each] for each in itertools.product(*spans)]


def scale_of(measure: Measure, original: NDArray[Any], peak: float) -> float:
    """Return what differences are divided by: the RMS, the mean size of the numbers that are not zero, or the peak."""
    pieces = _pieces(original)
    if measure.metric == "nrmse":
        from scipy.linalg import norm  # unlike NumPy's, its squares neither overflow nor vanish

        return math.hypot(*(norm(piece.ravel() / math.sqrt(original.size)) for piece in map(finite, pieces)))
    if measure.metric not in ("distortion", "max-relative"):
        return peak
    count = sum(int(np.count_nonzero(piece)) for piece in map(finite, pieces))
    return sum(float((np.abs(piece) / count).sum()) for piece in map(finite, pieces)) if count else math.inf


def missed_share(measure: Measure, original: Floats, variant: Floats) -> float:
    """Return the mean share of each row's first k items that the variant lacks. Scores stand for their positions."""
    sign = -1 if measure.better == "higher" else 1
    before, after = (np.argsort(sign * x, kind="stable") if measure.better else x for x in (original, variant))
    rows = zip(map(set, before[:, : measure.k].tolist()), after[:, : measure.k].tolist(), strict=True)
    return float(np.mean([len(wanted.difference(found)) / len(wanted) for wanted, found in rows]))


def _similarities(x: NDArray[Any], y: NDArray[Any], peak: float) -> Floats:
    """Return the SSIM (Wang et al., 2004) of each whole 7×7 window in each channel of two pictures.

    For bytes, every sum and product is exact in 32 bits, which is several times faster than doubles.
    """
    if x.dtype == y.dtype == np.uint8:
        x, y = x.astype(np.int32), y.astype(np.int32)
    else:
        x, y, peak = finite(x) / peak, finite(y) / peak, 1
    sum_x, sum_y, sum_xy, sum_squares = map(_window_sums, (x, y, x * y, x * x + y * y))
    count, product, squares = SSIM_WINDOW**2, 2 * sum_x * sum_y, sum_x * sum_x + sum_y * sum_y
    covariance, variances = 2 * count * sum_xy - product, count * sum_squares - squares
    c1, c2 = (0.01 * peak * count) ** 2, (0.03 * peak) ** 2 * count * (count - 1)
    windows: Floats = (product + c1) * (covariance + c2) / ((squares + c1) * (variances + c2))
    return windows


def _window_sums(values: NDArray[Any]) -> NDArray[Any]:
    """Return the sum of each 7×7 window, as those of 4, 2 and 1 rows, and then of as many columns."""
    for _ in range(2):
        pairs = values[:-1] + values[1:]
        values = (pairs[:-5] + pairs[2:-3] + pairs[4:-1] + values[6:]).swapaxes(0, 1)
    return values
