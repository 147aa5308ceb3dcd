"""The original's reading, prepared once, and the error of other readings against it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from looppunch.driver.model.accuracy import Measure
from looppunch.driver.quality import metrics
from looppunch.driver.quality.output import BadOutput
from looppunch.driver.quality.reading import Floats, Reading, counted

LARGEST_ERROR = 1e100  # stands in for an overflow, and still leaves room to add errors up


@dataclass(frozen=True)
class Baseline:
    reading: Reading
    measure: Measure
    peak: float
    typical: float  # the scale for a change from zero
    list_length: int  # of each ranked list, for top-k
    is_opaque: bool  # an image whose alpha channel was left out, since it would only dilute the error

    def comparable(self, other: Reading) -> Reading:
        """Return `other` as it is compared, or raise BadOutput if it cannot be."""
        if self.is_opaque and other.description == self.reading.description:
            other = self._without_alpha(other)
        if other.values.shape != self.reading.values.shape or other.description != self.reading.description:
            raise BadOutput(f"holds {other.description}, not {self.reading.description}")
        if other.layout != self.reading.layout:
            raise BadOutput("has its numbers under other keys than the original's")
        self._refuse_new_specials(other)
        return other

    def error(self, other: Reading) -> float:
        other = self.comparable(other)
        if ((self.reading.values == other.values) | (other.values != other.values)).all():
            return 0.0
        with np.errstate(all="ignore"):
            error = self._apply_metric(other)
        return min(max(error, 0.0), LARGEST_ERROR) if math.isfinite(error) else LARGEST_ERROR

    def _without_alpha(self, other: Reading) -> Reading:
        """Show the image against black or white, whichever takes each sample farther from the original's."""
        colour, alpha, peak = other.values[..., :-1], other.values[..., -1:], other.peak or 1.0
        if (alpha != peak).any():
            on_black = colour * (alpha.astype(np.float32) / peak)
            on_white = on_black + peak - alpha
            colour = np.where(on_black + on_white > 2.0 * self.reading.values, on_white, on_black)
        return replace(other, values=colour)

    def _refuse_new_specials(self, other: Reading) -> None:
        """Refuse a NaN or an infinity that only one of the two outputs has."""
        original, variant = self.reading.values, other.values
        special = ~(np.isfinite(original) & np.isfinite(variant))
        if special.any():
            changed = special & (original != variant) & ~(np.isnan(original) & np.isnan(variant))
            if changed.any():
                index = int(changed.argmax())
                raise BadOutput(
                    f"has {variant.flat[index]:g} at {other.place(index).name},"
                    f" where the original has {original.flat[index]:g}"
                )

    def _apply_metric(self, other: Reading) -> float:
        measure, original, variant = self.measure, self.reading.values, other.values
        if measure.metric == "top-k":
            return metrics.missed_share(self._best(metrics.finite(original)), self._best(metrics.finite(variant)))
        if measure.better:
            variant = np.maximum(original, variant) if measure.better == "lower" else np.minimum(original, variant)
        weights = measure.weights or (1.0,)
        pieces = zip(metrics.in_pieces(original, len(weights)), metrics.in_pieces(variant, len(weights)), strict=True)
        match measure.metric:
            case "distortion":
                return metrics.distortion(pieces, self.typical, weights)
            case "nrmse":
                return metrics.nrmse(pieces)
            case "max":
                return metrics.largest_change(pieces)
            case "max-relative":
                return metrics.largest_relative_change(pieces, self.typical)
            case "mismatch":
                return metrics.mismatch(pieces, original.size, measure.tolerance)
            case "psnr":
                return metrics.noise(pieces, original.size, self.peak)
            case "ssim":
                return metrics.dissimilarity(original, variant, self.peak)

    def _best(self, values: Floats) -> Floats:
        """Return each list's first k items or, where the numbers are scores, the positions of its k best."""
        lists = values.reshape(-1, self.list_length)
        if self.measure.better:
            lists = np.argsort(lists if self.measure.better == "lower" else -lists, kind="stable").astype(np.float64)
        return lists[:, : self.measure.k]


def prepare(reading: Reading, measure: Measure) -> Baseline:
    """Return the baseline for an original's reading. Raise BadOutput, with the fix, if the measure does not fit."""
    is_opaque = (
        reading.has_alpha and not measure.weights and bool((reading.values[..., -1] == (reading.peak or 1)).all())
    )
    if is_opaque:
        reading = replace(reading, values=np.ascontiguousarray(reading.values[..., :-1]))
    values = reading.values
    if not np.isfinite(values).any():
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
        peak = max(float(np.abs(piece).max()) for piece in metrics.in_pieces(values))
    list_length = _list_length(reading, measure) if measure.metric == "top-k" else 0
    return Baseline(reading, measure, peak or 1.0, metrics.typical_size(values), list_length, is_opaque)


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
    """Return the relative loss in the metric's own unit, from each output's error against the input. A gain is 0."""
    if variant <= original:
        return 0.0
    if measure.metric == "psnr":
        return 1 - math.log(variant) / math.log(original)
    scale = 1 - original if measure.metric in ("ssim", "top-k") else original
    return min((variant - original) / scale, LARGEST_ERROR)


def check_quality(measure: Measure, original: float) -> None:
    """Refuse an original whose own error against the input gives a relative loss no meaning."""
    bounded = measure.metric in ("ssim", "top-k")
    if original == 0 and not bounded:
        raise BadOutput('equals the input exactly, so a relative loss has no meaning; remove against = "input"')
    if original >= 1 and (bounded or measure.metric == "psnr"):
        raise BadOutput('bears no likeness to the input, so a relative loss has no meaning; remove against = "input"')
