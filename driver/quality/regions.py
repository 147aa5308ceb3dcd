"""Finds the region of an output with the largest error, since a mean can hide a part that is ruined.

A picture's regions are squares, and those of a sound or a list of numbers are runs. They overlap by half, so that
damage on a border is not split between two. A region's error is the measure's own metric, on the whole's scale.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from looppunch.driver.model.region import Region
from looppunch.driver.quality import metrics
from looppunch.driver.quality.baseline import Baseline
from looppunch.driver.quality.reading import Reading

SQUARE = 32  # pixels a side
RUN = 1024  # samples


@np.errstate(all="ignore")
def worst_region(baseline: Baseline, reading: Reading) -> Region:
    """Raise BadOutput if the reading cannot be compared with the baseline."""
    measure, (original, variant) = baseline.measure, (each.values for each in baseline.aligned(reading))
    is_run, scale = measure.is_sound or original.ndim < 2, baseline.scale(original)
    original, variant = (x.reshape(len(x), 1 if is_run else x.shape[1], -1) for x in (original, variant))
    height, width = min(len(original), RUN if is_run else SQUARE), min(original.shape[1], SQUARE)
    tops, lefts, means = _starts(len(original), height), _starts(original.shape[1], width), []
    for top in tops:
        strips = (metrics.finite(each[top : top + height]) for each in (original, variant))
        losses = metrics.losses(measure, scale, *strips).mean(axis=(0, 2))
        means.append(sliding_window_view(losses, len(losses) - lefts[-1])[lefts].mean(axis=1))
    row, column = np.unravel_index(np.argmax(means), np.shape(means))
    error, top, left = metrics.bounded(metrics.from_mean(measure, float(means[row][column]))), tops[row], lefts[column]
    if is_run:
        noun = "samples" if measure.is_sound else "elements"
        return Region(error, ((top, top + height),), f"{noun} {top:,} to {top + height - 1:,}")
    where = f"rows {top} to {top + height - 1}, columns {left} to {left + width - 1}"
    return Region(error, ((top, top + height), (left, left + width)), where)


def _starts(length: int, size: int) -> list[int]:
    return [*range(0, length - size, max(1, size // 2)), length - size]
