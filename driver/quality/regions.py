"""Finds the region of an output with the largest error, since a mean can hide a part that is ruined.

A picture's regions are squares, and those of a sound or a list of numbers are runs. They overlap by half, so that
damage on a border is not split between two. A region's error is the measure's own metric, on the whole's scale.
"""

from itertools import product

from looppunch.driver.model.region import Region
from looppunch.driver.quality import metrics
from looppunch.driver.quality.baseline import Baseline
from looppunch.driver.quality.reading import Reading

SQUARE = 32  # pixels a side
RUN = 1024  # samples


def worst_region(baseline: Baseline, reading: Reading) -> Region:
    """Raise BadOutput if the reading cannot be compared with the baseline."""
    measure, (original, variant) = baseline.measure, (each.values for each in baseline.aligned(reading))
    nouns = ["samples"] if measure.is_sound else ["elements"] if original.ndim < 2 else ["rows", "columns"]
    size, comma = (SQUARE, "") if nouns[1:] else (RUN, ",")
    scale, errors = metrics.scale_of(measure, original, baseline.peak), {}
    for box in product(*(_spans(length, size) for length in original.shape[: len(nouns)])):
        part = tuple(slice(*span) for span in box)
        errors[box] = metrics.bounded(metrics.error(measure, scale, original[part], variant[part]))
    box = max(errors, key=errors.__getitem__)
    where = (f"{noun} {start:{comma}} to {end - 1:{comma}}" for noun, (start, end) in zip(nouns, box, strict=True))
    return Region(errors[box], box, ", ".join(where))


def _spans(length: int, size: int) -> list[tuple[int, int]]:
    return [*((start, start + size) for start in range(0, length - size, size // 2)), (max(0, length - size), length)]
