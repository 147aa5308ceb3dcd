"""The metrics. Each gives a loss at every place, and its error is the mean, the root of the mean, or the largest.

Arrays are taken a piece at a time, which keeps a 100 MB image from becoming several gigabytes of doubles.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from looppunch.driver.model.accuracy import Measure
from looppunch.driver.quality.reading import Floats

LARGEST_ERROR = 1e100  # stands in for an overflow, and still leaves room to add errors up
PIECE = 1 << 16
SSIM_WINDOW = 7


@np.errstate(all="ignore")
def error(measure: Measure, scale: float, original: NDArray[Any], variant: NDArray[Any]) -> float:
    margin = SSIM_WINDOW - 1 if measure.metric == "ssim" else 0
    shape = (*original.shape[:2], -1) if margin else (-1, len(measure.weights or [1]))
    pairs = zip(*(_pieces(each.reshape(shape), margin) for each in (original, variant)), strict=True)
    parts = (_losses(measure, scale, *pair) for pair in pairs)
    if measure.metric in ("max", "max-relative") or not scale:  # any change to an output of zeros is 100%
        return max(float(part.max()) for part in parts)
    total, count = np.sum([(part.sum(), part.size) for part in parts], axis=0)
    return float(total / count) ** (0.5 if measure.metric in ("nrmse", "psnr") else 1)


def _losses(measure: Measure, scale: float, original: Floats, variant: Floats) -> NDArray[Any]:
    """Return each place's part of the error. For SSIM a place is a whole window, so there are fewer.

    A zero that changes counts as 100%, or as its new size over `scale` if that is more, so neither a small nor a wild
    change from zero goes unseen.
    """
    if measure.metric == "ssim":
        return 1 - _similarities(original / scale, variant / scale)
    change: Floats = original - variant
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
    return np.where(np.isfinite(values), values, 0).astype(np.float64, copy=False)


def _pieces(values: NDArray[Any], overlap: int = 0) -> Iterator[Floats]:
    step = max(PIECE // values[0].size, 32)
    return (finite(values[top : top + step + overlap]) for top in range(0, len(values) - overlap, step))


def scale_of(measure: Measure, original: NDArray[Any], peak: float) -> float:
    """Return what differences are divided by: the RMS, the mean size of the numbers that are not zero, or the peak."""
    if measure.metric == "nrmse":
        from scipy.linalg import norm  # unlike NumPy's, its squares neither overflow nor vanish

        return math.hypot(*(norm(piece / math.sqrt(original.size)) for piece in _pieces(original.ravel())))
    if measure.metric not in ("distortion", "max-relative"):
        return peak
    count = sum(int(np.count_nonzero(piece)) for piece in _pieces(original.ravel()))
    return sum(float((np.abs(piece) / count).sum()) for piece in _pieces(original.ravel())) if count else math.inf


def missed_share(measure: Measure, original: Floats, variant: Floats) -> float:
    """Return the mean share of each row's first k items that the variant lacks. Scores stand for their positions."""
    sign = -1 if measure.better == "higher" else 1
    before, after = (np.argsort(sign * x, kind="stable") if measure.better else x for x in (original, variant))
    rows = zip(map(set, before[:, : measure.k].tolist()), after[:, : measure.k].tolist(), strict=True)
    return float(np.mean([len(wanted.difference(found)) / len(wanted) for wanted, found in rows]))


def _similarities(x: Floats, y: Floats) -> Floats:
    """Return the SSIM (Wang et al., 2004) of each whole 7×7 window in each channel of two pictures whose peak is 1."""
    from scipy.ndimage import uniform_filter

    inner, unbiased = slice(SSIM_WINDOW // 2, -(SSIM_WINDOW // 2)), SSIM_WINDOW**2 / (SSIM_WINDOW**2 - 1)
    mean_x, mean_y, mean_xy, mean_squares = (
        uniform_filter(each, SSIM_WINDOW, axes=(0, 1))[inner, inner] for each in (x, y, x * y, x * x + y * y)
    )
    product, squares = mean_x * mean_y, mean_x**2 + mean_y**2
    covariance, variances = unbiased * (mean_xy - product), unbiased * (mean_squares - squares)
    c1, c2 = 0.01**2, 0.03**2
    windows: Floats = (2 * product + c1) * (2 * covariance + c2) / ((squares + c1) * (variances + c2))
    return windows
