"""The metrics, as plain functions of two finite arrays of one shape, the original's first. Each returns an error."""

import numpy as np

from looppunch.driver.accuracy.reading import Floats

SSIM_WINDOW = 7


def relative_changes(original: Floats, variant: Floats) -> Floats:
    """|(o − ô) / o| for each number.

    A zero that stays zero has not changed. One that does not counts as 100%, or as its new size over the mean size
    of the original's other numbers if that is more, so neither a small nor a wild change from zero goes unseen.
    """
    size, change = np.abs(original), np.abs(original - variant)
    zero = size == 0
    if zero.any():
        moved = change[zero]
        typical = np.inf if zero.all() else size[~zero].mean()
        change[zero] = np.where(moved > 0, np.maximum(1, moved / typical), 0)
        size[zero] = 1
    return change / size


def distortion(original: Floats, variant: Floats, weights: tuple[float, ...] | None = None) -> float:
    """(1/m) Σ wᵢ·|(oᵢ − ôᵢ)/oᵢ|. Weights repeat along the numbers."""
    changes = relative_changes(original, variant)
    if weights is None:
        return float(changes.mean())
    counted = np.flatnonzero(weights)
    return float((changes.reshape(-1, len(weights))[:, counted] * np.take(weights, counted)).sum() / changes.size)


def _root_mean_square(values: Floats) -> float:
    largest = max(float(values.max()), -float(values.min()))
    if largest == 0:
        return 0.0
    scaled = values / largest  # so that the squares neither overflow nor vanish
    return largest * float(np.sqrt(np.square(scaled, out=scaled).mean()))


def nrmse(original: Floats, variant: Floats) -> float:
    """‖o − ô‖₂ / ‖o‖₂. Any change to an original of all zeros is 100%."""
    change, size = _root_mean_square(original - variant), _root_mean_square(original)
    return change / size if size else float(change > 0)


def noise(original: Floats, variant: Floats, peak: float) -> float:
    """The root mean square error as a share of the peak, which is 10^(−PSNR/20)."""
    return _root_mean_square(original - variant) / peak


def mismatch(original: Floats, variant: Floats, tolerance: float) -> float:
    return float((np.abs(original - variant) > tolerance).mean())


def missed_share(original: Floats, variant: Floats) -> float:
    """1 − the overlap: the share of each row's items that the variant's row lacks, averaged over the rows."""
    rows = zip(map(set, original.tolist()), variant.tolist(), strict=True)
    return float(np.mean([len(wanted.difference(found)) / len(wanted) for wanted, found in rows]))


def dissimilarity(original: Floats, variant: Floats, peak: float) -> float:
    """1 − SSIM (Wang et al., 2004) over uniform 7×7 windows, averaged over the channels."""
    original, variant = np.atleast_3d(original) / peak, np.atleast_3d(variant) / peak
    channels = [_ssim(original[..., channel], variant[..., channel]) for channel in range(original.shape[2])]
    return 1 - float(np.mean(channels))


def _ssim(x: Floats, y: Floats) -> float:
    unbiased = SSIM_WINDOW**2 / (SSIM_WINDOW**2 - 1)
    mean_x, mean_y = _window_means(x), _window_means(y)
    product, squares = mean_x * mean_y, mean_x**2 + mean_y**2
    covariance = unbiased * (_window_means(x * y) - product)
    variances = unbiased * (_window_means(x * x + y * y) - squares)
    c1, c2 = 0.01**2, 0.03**2
    return float(((2 * product + c1) * (2 * covariance + c2) / ((squares + c1) * (variances + c2))).mean())


def _window_means(plane: Floats) -> Floats:
    for _ in range(2):
        sums = np.cumsum(np.pad(plane, ((1, 0), (0, 0))), axis=0)
        plane = (sums[SSIM_WINDOW:] - sums[:-SSIM_WINDOW]).T
    return plane / SSIM_WINDOW**2
