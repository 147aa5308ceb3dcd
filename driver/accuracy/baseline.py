"""A reading that others are measured against.

`prepare` settles once whatever depends only on the original: that the measure fits it, its peak and its rows.
`Baseline.error` then refuses what cannot be compared and applies the metric.
"""

import math
from dataclasses import dataclass

import numpy as np

from looppunch.driver.accuracy import metrics
from looppunch.driver.accuracy.output import BadOutput
from looppunch.driver.accuracy.reading import Floats, Reading, counted
from looppunch.driver.accuracy.settings import Measure

LARGEST_ERROR = 1e100  # stands in for an overflow, and still leaves room to add errors up


@dataclass(frozen=True)
class Baseline:
    reading: Reading
    measure: Measure
    peak: float
    list_length: int  # of each ranked list, for top-k

    def error(self, other: Reading) -> float:
        if other.values.shape != self.reading.values.shape or other.description != self.reading.description:
            raise BadOutput(f"holds {other.description}, not {self.reading.description}")
        if other.layout != self.reading.layout:
            raise BadOutput("has its numbers under other keys than the original's")
        if np.array_equal(self.reading.values, other.values):
            return 0.0
        with np.errstate(all="ignore"):
            error = self._apply_metric(*self._finite_pair(other))
        return min(max(error, 0.0), LARGEST_ERROR) if math.isfinite(error) else LARGEST_ERROR

    def _finite_pair(self, other: Reading) -> tuple[Floats, Floats]:
        """A NaN or an infinity that the original has too is no change; any other makes the output invalid."""
        original, variant = self.reading.values.astype(np.float64), other.values.astype(np.float64)
        special = ~(np.isfinite(original) & np.isfinite(variant))
        if special.any():
            changed = special & (original != variant) & ~(np.isnan(original) & np.isnan(variant))
            if changed.any():
                index = int(changed.argmax())
                raise BadOutput(
                    f"has {variant.flat[index]:g} at {other.place(index).name},"
                    f" where the original has {original.flat[index]:g}"
                )
            original[special] = variant[special] = 0
        return original, variant

    def _apply_metric(self, original: Floats, variant: Floats) -> float:
        measure = self.measure
        if measure.metric == "top-k":
            return metrics.missed_share(self._best(original), self._best(variant))
        if measure.better:
            variant = np.maximum(original, variant) if measure.better == "lower" else np.minimum(original, variant)
        match measure.metric:
            case "distortion":
                return metrics.distortion(original, variant, measure.weights)
            case "nrmse":
                return metrics.nrmse(original, variant)
            case "max":
                return float(np.abs(original - variant).max())
            case "max-relative":
                return float(metrics.relative_changes(original, variant).max())
            case "mismatch":
                return metrics.mismatch(original, variant, measure.tolerance)
            case "psnr":
                return metrics.noise(original, variant, self.peak)
            case "ssim":
                return metrics.dissimilarity(original, variant, self.peak)

    def _best(self, values: Floats) -> Floats:
        """Each list's first k items; or, where the numbers are scores, the positions of its k best."""
        lists = values.reshape(-1, self.list_length)
        if self.measure.better:
            lists = np.argsort(lists if self.measure.better == "lower" else -lists, kind="stable").astype(np.float64)
        return lists[:, : self.measure.k]


def prepare(reading: Reading, measure: Measure) -> Baseline:
    """Raises BadOutput, with the fix, if the measure does not fit the reading."""
    values = reading.values
    finite = np.isfinite(values)
    if not finite.any():
        raise BadOutput("holds only NaN or infinity" if values.size else "has no number left after `ignore_numbers`")
    if measure.weights and len(measure.weights) != values.size and len(measure.weights) != reading.row_width():
        raise BadOutput(
            f"holds {reading.description}, but `weights` has {len(measure.weights)}; give one weight for each number,"
            " or one for each number of a row if all rows are alike"
        )
    if measure.metric == "ssim" and (values.ndim not in (2, 3) or min(values.shape[:2]) < metrics.SSIM_WINDOW):
        raise BadOutput(f'holds {reading.description}, but SSIM needs a picture of 7×7 or more; try metric = "psnr"')
    peak = measure.peak or reading.peak
    if peak is None and measure.metric in ("psnr", "ssim"):
        peak = float(np.abs(values[finite].astype(np.float64)).max())
    return Baseline(reading, measure, peak or 1.0, _list_length(reading, measure) if measure.metric == "top-k" else 0)


def _list_length(reading: Reading, measure: Measure) -> int:
    width = reading.row_width()
    if width is None:
        raise BadOutput(
            "has rows of different lengths, but top-k takes one ranked list a row; pick them with `pattern`"
        )
    length = reading.values.size if width == 1 else width
    if measure.k and measure.k > length:
        raise BadOutput(f"has lists of {counted(length, 'item')}, fewer than k = {measure.k}; lower k")
    return length


def quality_lost(measure: Measure, original: float, variant: float) -> float:
    """The relative loss, in the metric's own unit, given each output's error against the input. A gain is no loss."""
    if variant <= original:
        return 0.0
    if measure.metric == "psnr":
        return 1 - math.log(variant) / math.log(original)
    scale = 1 - original if measure.metric in ("ssim", "top-k") else original
    return min((variant - original) / scale, LARGEST_ERROR)


def check_quality(measure: Measure, original: float) -> None:
    """A relative loss needs the original's own figure to be finite and above zero."""
    bounded = measure.metric in ("ssim", "top-k")
    if original == 0 and not bounded:
        raise BadOutput('equals the input exactly, so a relative loss has no meaning; remove against = "input"')
    if original >= 1 and (bounded or measure.metric == "psnr"):
        raise BadOutput('bears no likeness to the input, so a relative loss has no meaning; remove against = "input"')
