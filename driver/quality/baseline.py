"""The original's reading, prepared once, and the error of other readings against it."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from looppunch.driver.model.accuracy import REGION_METRICS, Measure
from looppunch.driver.quality import images, labels, metrics, perceptual, video
from looppunch.driver.quality.output import BadOutput
from looppunch.driver.quality.reading import NUMBER, Reading


class Baseline:
    def __init__(self, reading: Reading, measure: Measure) -> None:
        """Raise BadOutput, with the fix, if the measure does not fit the reading."""
        _refuse_misfit(reading, measure)
        self.reading, self.measure, values = reading, measure, reading.values
        self.peak = measure.peak or reading.peak or _peak(values, measure) or 1.0
        self._is_mean = measure.metric in REGION_METRICS and measure.metric != "ssim" and not measure.weights
        has_rows = NUMBER in reading.rest and not measure.columns
        self._labels = labels.label_columns(reading) if self._is_mean and has_rows else []

    def aligned(self, other: Reading) -> tuple[Reading, Reading]:
        """Return both readings as they are compared, or raise BadOutput if they cannot be."""
        original, measure = self.reading, self.measure
        is_alike = original.values.shape[:2] == other.values.shape[:2] and original.frames == other.frames
        if original.is_picture and other.is_picture and is_alike and not measure.weights:
            original, other = images.as_seen(original, other)
        elif measure.metric == "zimtohrli" and measure.against == "input":  # an encoder may resample, pad and downmix
            return original, other
        before, after = original.values, other.values
        if before.shape != after.shape or other.description != original.description:
            raise BadOutput(f"holds {other.description}, not {original.description}")
        special = np.flatnonzero(~(np.isfinite(before) & np.isfinite(after)))
        for index in special[~np.isclose(before.flat[special], after.flat[special], equal_nan=True)]:
            found, wanted = after.flat[index], before.flat[index]
            raise BadOutput(f"has {found:g} at {other.place(index)}, where the original has {wanted:g}")
        return original, other

    def errors(self, other: Reading) -> tuple[float, ...]:
        """Return the error of the whole, and after it that of each frame of a video."""
        original, other = self.aligned(other)
        before, after, metric = original.values, other.values, self.measure.metric
        if before.shape == after.shape and ((before == after) | (after != after)).all():
            return (0.0,) * (1 + len(before) * bool(original.planes))
        if metric in perceptual.PACKAGES:
            return tuple(map(metrics.bounded, perceptual.errors(metric, original, other)))
        frames = [self._error(*pair) for pair in zip(before, after, strict=True)] if original.planes else []
        whole = float(np.mean(frames)) if frames and metric == "ssim" else self._error(before, after)
        return tuple(map(metrics.bounded, [whole, *frames]))

    def _error(self, before: NDArray[Any], after: NDArray[Any]) -> float:
        measure = self.measure
        if measure.metric == "top-k":
            lists = (metrics.finite(each).reshape(-1, _list_length(self.reading)) for each in (before, after))
            return metrics.missed_share(measure, *lists)
        if measure.metric == "ssim" and (shapes := self.reading.planes):
            planes = zip(video.split_planes(before, shapes), video.split_planes(after, shapes), strict=True)
            return sum(x.size * metrics.error(measure, self.peak, x, y) for x, y in planes) / before.size
        counts = np.isfinite(before)  # a NaN, an empty cell or an unchanged label would dilute a mean
        for column in self._labels:
            counts.flat[column] &= not np.array_equal(before.flat[column], after.flat[column], equal_nan=True)
        before, after = (each[counts] if self._is_mean and not counts.all() else each for each in (before, after))
        return metrics.error(measure, metrics.scale_of(measure, before, self.peak), before, after)


def _refuse_misfit(reading: Reading, measure: Measure) -> None:
    values, holds = reading.values, f"holds {reading.description}, but"
    if not np.isfinite(values).any():
        raise BadOutput("holds only NaN or infinity" if values.size else "has no number left after `ignore_numbers`")
    if measure.weights and len(measure.weights) not in (values.size, reading.row_width()):
        raise BadOutput(
            f"{holds} `weights` has {len(measure.weights)}; give one weight for each number,"
            " or one for each number of a row if all rows are alike"
        )
    if measure.metric == "top-k" and (length := _list_length(reading)) < (measure.k or 1):
        raise BadOutput(f"has lists of {length}, fewer than k = {measure.k}; lower k")
    is_exact = measure.metric in ("mismatch", "top-k") and (values.dtype.kind in "iu" or NUMBER in reading.rest)
    if is_exact and ((abs(values) >= 2.0**53) & (abs(values) <= 2.0**64)).any():
        raise BadOutput(f"{holds} whole numbers from 2⁵³ on lose their last digits; `ignore` them, or use `compare`")
    shape = reading.planes[-1] if reading.planes else values.shape
    if measure.metric == "ssim" and (len(shape) not in (2, 3) or min(shape[:2]) < metrics.SSIM_WINDOW):
        raise BadOutput(f'{holds} SSIM needs a picture of 7×7 or more; try metric = "psnr"')
    perceptual.refuse_misfit(measure.metric, reading)


def _peak(values: NDArray[Any], measure: Measure) -> float:
    """Return the range of the values; for PSNR, their largest magnitude if that is less."""
    low, high = (float(pick(values[np.isfinite(values)])) for pick in (np.min, np.max))
    return min(high - low or math.inf, math.inf if measure.metric == "ssim" and high > low else max(high, -low))


def _list_length(reading: Reading) -> int:
    if not (width := reading.row_width()):
        raise BadOutput("has rows of different lengths, but top-k takes one ranked list a row; use `pattern`")
    return reading.values.size if width == 1 else width


def quality_lost(measure: Measure, original: float, variant: float) -> float:
    """Return the loss, from each output's error against the input: relative, or with `loss` in the metric's unit."""
    before, after = map(measure.as_score().from_error, (original, variant))
    lost = (after - before) / (1 if measure.loss else before or math.ulp(0))
    return metrics.bounded(abs(lost)) if variant > original else 0.0


def check_quality(measure: Measure, original: float) -> None:
    """Refuse an original whose own error against the input gives a loss no meaning."""
    unit = measure.as_score().unit
    if original == 0 and (unit == "dB" or (unit != "similarity" and not measure.loss)):
        raise BadOutput('equals the input exactly, so a relative loss has no meaning; remove against = "input"')
    if original >= 1 and unit in ("dB", "similarity") and not measure.loss:
        raise BadOutput('bears no likeness to the input, so a relative loss has no meaning; remove against = "input"')
