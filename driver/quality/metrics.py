"""The metrics, as plain functions that each return an error.

Most take the two outputs as pieces: pairs of finite arrays of one length, the original's first. Working a piece at a
time keeps a 100 MB image from becoming several gigabytes of doubles.
"""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from looppunch.driver.quality.reading import Floats

Pieces = Iterable[tuple[Floats, Floats]]

PIECE = 1 << 16
SSIM_WINDOW = 7


def finite(values: NDArray[Any]) -> Floats:
    """A copy in doubles, with 0 for each NaN and infinity."""
    return np.where(np.isfinite(values), values, 0).astype(np.float64, copy=False)


def in_pieces(values: NDArray[Any], multiple: int = 1) -> Iterator[Floats]:
    flat, step = values.reshape(-1), max(PIECE // multiple, 1) * multiple
    return (finite(flat[start : start + step]) for start in range(0, flat.size, step))


def typical_size(values: NDArray[Any]) -> float:
    """The mean size of the numbers that are not zero; infinite if there are none."""
    count = sum(int(np.count_nonzero(piece)) for piece in in_pieces(values))
    return sum(float((np.abs(piece) / count).sum()) for piece in in_pieces(values)) if count else math.inf


def relative_changes(original: Floats, variant: Floats, typical: float) -> Floats:
    """|(o − ô) / o| for each number.

    A zero that stays zero has not changed. One that does not counts as 100%, or as its new size over the original's
    `typical` size if that is more, so neither a small nor a wild change from zero goes unseen.
    """
    change, zero = np.abs(original - variant), original == 0
    change[zero] = np.maximum(change[zero] > 0, change[zero] / typical)
    return change / np.where(zero, 1, np.abs(original))


def distortion(pieces: Pieces, typical: float, weights: tuple[float, ...]) -> float:
    """(1/m) Σ wᵢ·|(oᵢ − ôᵢ)/oᵢ|. Weights repeat along the numbers, and each piece holds whole repeats."""
    total, count, weighed = 0.0, 0, np.flatnonzero(weights)
    for original, variant in pieces:
        changes = relative_changes(original, variant, typical).reshape(-1, len(weights))
        total += float((changes[:, weighed] * np.take(weights, weighed)).sum())
        count += original.size
    return total / count


def _norm(values: Floats) -> float:
    from scipy.linalg import norm  # unlike NumPy's, its squares neither overflow nor vanish

    return float(norm(values, check_finite=False))


def nrmse(pieces: Pieces) -> float:
    """‖o − ô‖₂ / ‖o‖₂. Any change to an original of all zeros is 100%."""
    change = size = 0.0
    for original, variant in pieces:
        change, size = math.hypot(change, _norm(original - variant)), math.hypot(size, _norm(original))
    return change / size if size else float(change > 0)


def noise(pieces: Pieces, count: int, peak: float) -> float:
    """The root mean square error as a share of the peak, which is 10^(−PSNR/20)."""
    return math.hypot(*(_norm(original - variant) for original, variant in pieces)) / math.sqrt(count) / peak


def missed_share(original: Floats, variant: Floats) -> float:
    """1 − the overlap: the share of each row's items that the variant's row lacks, averaged over the rows."""
    rows = zip(map(set, original.tolist()), variant.tolist(), strict=True)
    return float(np.mean([len(wanted.difference(found)) / len(wanted) for wanted, found in rows]))


def dissimilarity(original: NDArray[Any], variant: NDArray[Any], peak: float) -> float:
    """1 − SSIM (Wang et al., 2004) over uniform 7×7 windows, averaged over the channels."""
    original, variant = np.atleast_3d(original), np.atleast_3d(variant)
    height, width, channels = map(int, original.shape)
    margin, step = SSIM_WINDOW - 1, max(PIECE // 4 // width, 32)
    total = 0.0
    for top in range(0, height - margin, step):
        for channel in range(channels):
            x, y = (finite(each[top : top + step + margin, :, channel]) / peak for each in (original, variant))
            total += float(similarities(x, y).sum())
    return 1 - total / ((height - margin) * (width - margin) * channels)


def similarities(x: Floats, y: Floats) -> Floats:
    """Return the SSIM of each whole window of two planes whose peak is 1."""
    from scipy.ndimage import uniform_filter

    inner, unbiased = slice(SSIM_WINDOW // 2, -(SSIM_WINDOW // 2)), SSIM_WINDOW**2 / (SSIM_WINDOW**2 - 1)
    mean_x, mean_y, mean_xy, mean_squares = (
        uniform_filter(each, SSIM_WINDOW)[inner, inner] for each in (x, y, x * y, x * x + y * y)
    )
    product, squares = mean_x * mean_y, mean_x**2 + mean_y**2
    covariance, variances = unbiased * (mean_xy - product), unbiased * (mean_squares - squares)
    c1, c2 = 0.01**2, 0.03**2
    windows: Floats = (2 * product + c1) * (2 * covariance + c2) / ((squares + c1) * (variances + c2))
    return windows
