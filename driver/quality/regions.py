"""Finds the region of an output with the largest error, since a mean can hide a part that is ruined.

A picture's regions are squares, and those of a sound or a list of numbers are runs. They overlap by half, so that
damage on a border is not split between two. A region's error is the measure's own metric, on the whole's scale.
"""

import math

import numpy as np

from looppunch.driver.model.region import Region
from looppunch.driver.quality import metrics
from looppunch.driver.quality.baseline import LARGEST_ERROR, Baseline
from looppunch.driver.quality.reading import Floats, Reading

SQUARE = 32  # pixels a side
RUN = 1024  # samples


def worst_region(baseline: Baseline, reading: Reading) -> Region:
    """Raise BadOutput if the reading cannot be compared with the baseline."""
    measure, (original, variant) = baseline.measure, (each.values for each in baseline.aligned(reading))
    is_run = measure.is_sound or original.ndim < 2
    if measure.better:
        variant = np.maximum(original, variant) if measure.better == "lower" else np.minimum(original, variant)
    shape = (len(np.atleast_1d(original)), 1, -1) if is_run else (*original.shape[:2], -1)
    original, variant = original.reshape(shape), variant.reshape(shape)
    height, width = (RUN, 1) if is_run else (SQUARE, SQUARE)
    rows, columns = _spans(len(original), height), _spans(original.shape[1], width)
    first, last = np.array(columns).T
    with np.errstate(all="ignore"):
        scale = _scale(baseline)
        means = np.empty((len(rows), len(columns)))
        for number, (top, bottom) in enumerate(rows):
            losses = _losses(baseline, metrics.finite(original[top:bottom]), metrics.finite(variant[top:bottom]), scale)
            sums, cut = np.concatenate([[0], losses.mean(axis=(0, 2)).cumsum()]), original.shape[1] - losses.shape[1]
            means[number] = (sums[last - cut] - sums[first]) / (last - cut - first)
    row, column = np.unravel_index(np.nan_to_num(means, nan=math.inf).argmax(), means.shape)
    mean, (top, bottom), (left, right) = max(0.0, float(means[row, column])), rows[row], columns[column]
    error = math.sqrt(mean) if measure.metric in ("psnr", "nrmse") else mean
    error = min(error, LARGEST_ERROR) if math.isfinite(means[row, column]) else LARGEST_ERROR
    if is_run:
        noun = "samples" if measure.is_sound else "elements"
        return Region(error, ((top, bottom),), f"{noun} {top:,} to {bottom - 1:,}")
    return Region(error, ((top, bottom), (left, right)), f"rows {top} to {bottom - 1}, columns {left} to {right - 1}")


def _spans(length: int, size: int) -> list[tuple[int, int]]:
    """Return spans of `size` that overlap by half and cover `length`."""
    starts = [*range(0, length - size, max(1, size // 2)), max(0, length - size)]
    return [(start, min(length, start + size)) for start in starts]


def _scale(baseline: Baseline) -> float:
    """Return what differences are divided by. For nrmse it is the whole's size, so that silence is not all error."""
    if baseline.measure.metric != "nrmse":
        return baseline.peak
    values = baseline.aligned(baseline.reading)[0].values
    return metrics.noise(((piece, 0 * piece) for piece in metrics.in_pieces(values)), values.size, 1) or 1


def _losses(baseline: Baseline, original: Floats, variant: Floats, scale: float) -> Floats:
    """Return each place's part of the error. For SSIM a place is a window, so there are fewer."""
    match baseline.measure.metric:
        case "distortion":
            return metrics.relative_changes(original, variant, baseline.typical)
        case "mismatch":
            return (np.abs(original - variant) > baseline.measure.tolerance).astype(np.float64)
        case "ssim":
            planes = zip(np.moveaxis(original / scale, 2, 0), np.moveaxis(variant / scale, 2, 0), strict=True)
            return 1 - np.stack([metrics.similarities(x, y) for x, y in planes], axis=2)
    return np.square((original - variant) / scale)
