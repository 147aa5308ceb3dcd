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
    doubles = values.astype(np.float64)
    if values.dtype.kind == "f":
        doubles[~np.isfinite(doubles)] = 0
    return doubles


def in_pieces(values: NDArray[Any], multiple: int = 1) -> Iterator[Floats]:
    flat, step = values.reshape(-1), max(PIECE // multiple, 1) * multiple
    return (finite(flat[start : start + step]) for start in range(0, flat.size, step))


def typical_size(values: NDArray[Any]) -> float:
    """The mean size of the numbers that are not zero; infinite if there are none."""
    total, count = 0.0, 0
    for piece in in_pieces(values):
        total += float((np.abs(piece) / values.size).sum())
        count += int(np.count_nonzero(piece))
    return total * (values.size / count) if total else math.inf


def relative_changes(original: Floats, variant: Floats, typical: float) -> Floats:
    """|(o − ô) / o| for each number.

    A zero that stays zero has not changed. One that does not counts as 100%, or as its new size over the original's
    `typical` size if that is more, so neither a small nor a wild change from zero goes unseen.
    """
    size, change = np.abs(original), np.abs(original - variant)
    zero = size == 0
    if zero.any():
        moved = change[zero]
        change[zero] = np.where(moved > 0, np.maximum(1, moved / typical), 0)
        size[zero] = 1
    return change / size


def distortion(pieces: Pieces, typical: float, weights: tuple[float, ...]) -> float:
    """(1/m) Σ wᵢ·|(oᵢ − ôᵢ)/oᵢ|. Weights repeat along the numbers, and each piece holds whole repeats."""
    total, count, weighed = 0.0, 0, np.flatnonzero(weights)
    for original, variant in pieces:
        changes = relative_changes(original, variant, typical).reshape(-1, len(weights))
        total += float((changes[:, weighed] * np.take(weights, weighed)).sum())
        count += original.size
    return total / count


def largest_change(pieces: Pieces) -> float:
    return max(float(np.abs(original - variant).max()) for original, variant in pieces)


def largest_relative_change(pieces: Pieces, typical: float) -> float:
    return max(float(relative_changes(original, variant, typical).max()) for original, variant in pieces)


def _norm(values: Floats) -> float:
    largest = max(float(values.max()), -float(values.min()))
    if largest == 0:
        return 0.0
    scaled = values / largest  # so that the squares neither overflow nor vanish
    return largest * math.sqrt(np.square(scaled, out=scaled).sum())


def nrmse(pieces: Pieces) -> float:
    """‖o − ô‖₂ / ‖o‖₂. Any change to an original of all zeros is 100%."""
    change = size = 0.0
    for original, variant in pieces:
        change, size = math.hypot(change, _norm(original - variant)), math.hypot(size, _norm(original))
    return change / size if size else float(change > 0)


def noise(pieces: Pieces, count: int, peak: float) -> float:
    """The root mean square error as a share of the peak, which is 10^(−PSNR/20)."""
    return math.hypot(*(_norm(original - variant) for original, variant in pieces)) / math.sqrt(count) / peak


def mismatch(pieces: Pieces, count: int, tolerance: float) -> float:
    return sum(int((np.abs(original - variant) > tolerance).sum()) for original, variant in pieces) / count


def missed_share(original: Floats, variant: Floats) -> float:
    """1 − the overlap: the share of each row's items that the variant's row lacks, averaged over the rows."""
    rows = zip(map(set, original.tolist()), variant.tolist(), strict=True)
    return float(np.mean([len(wanted.difference(found)) / len(wanted) for wanted, found in rows]))


def dissimilarity(original: NDArray[Any], variant: NDArray[Any], peak: float) -> float:
    """1 − SSIM (Wang et al., 2004) over uniform 7×7 windows, averaged over the channels."""
    original, variant = np.atleast_3d(original), np.atleast_3d(variant)
    height, width, channels = map(int, original.shape)
    margin, step = SSIM_WINDOW - 1, max(PIECE // 4 // width, 32)
    are_bytes = original.dtype == variant.dtype == np.uint8  # their sums fit 32 bits, which are quicker than doubles
    total = 0.0
    for top in range(0, height - margin, step):
        for channel in range(channels):
            planes = (each[top : top + step + margin, :, channel] for each in (original, variant))
            x, y = (each.astype(np.int32) if are_bytes else finite(each) / peak for each in planes)
            total += float(similarities(x, y, peak if are_bytes else 1).sum())
    return 1 - total / ((height - margin) * (width - margin) * channels)


def similarities(x: NDArray[Any], y: NDArray[Any], peak: float = 1) -> Floats:
    """Return each window's SSIM. It is worked out from sums, so the constants are scaled to match."""
    count = SSIM_WINDOW**2
    sum_x, sum_y = _window_sums(x), _window_sums(y)
    product, squares = sum_x * sum_y, sum_x * sum_x + sum_y * sum_y
    covariance = count * _window_sums(x * y) - product
    variances = count * _window_sums(x * x + y * y) - squares
    c1, c2 = (0.01 * peak * count) ** 2, (0.03 * peak) ** 2 * count * (count - 1)
    windows: Floats = (2 * product + c1) * (2 * covariance + c2) / ((squares + c1) * (variances + c2))
    return windows


def _window_sums(plane: NDArray[Any]) -> NDArray[Any]:
    """Return the sum of each 7×7 window. Three pairs and one more make seven, in four additions."""
    for _ in range(2):
        twos = plane[:-1] + plane[1:]
        sums = twos[:-5] + twos[2:-3]
        sums += twos[4:-1]
        sums += plane[6:]
        plane = sums.T
    return plane
