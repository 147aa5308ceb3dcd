"""The original's reading, prepared once, and the error of other readings against it."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from looppunch.driver.model.accuracy import PERCEPTUAL, REGION_METRICS, TITLES, Measure
from looppunch.driver.quality import images, labels, metrics, perceptual, video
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
    labels: labels.Columns

    def aligned(self, other: Reading) -> tuple[Reading, Reading]:
        """Return both readings as they are compared, or raise BadOutput if they cannot be."""
        original, measure = self.reading, self.measure
        is_alike = original.values.shape[:2] == other.values.shape[:2] and original.frames == other.frames
        if original.is_picture and other.is_picture and is_alike and not measure.weights:
            original, other = images.as_seen(original, other)
        elif measure.metric == "zimtohrli" and measure.against == "input":  # an encoder may resample, pad and downmix
            return original, other
        if other.values.shape != original.values.shape or other.description != original.description:
            raise BadOutput(f"holds {other.description}, not {original.description}")
        self._refuse_new_specials(original.values, other)
        return original, other

    def errors(self, other: Reading) -> tuple[float, ...]:
        """Return the error of the whole, and after it that of each frame of a video."""
        original, other = self.aligned(other)
        before, after, metric = original.values, other.values, self.measure.metric
        if before.shape == after.shape and ((before == after) | (after != after)).all():
            return (0.0,) * (1 + len(before) * bool(original.planes))
        with np.errstate(all="ignore"):
            if metric in PERCEPTUAL:
                parts = perceptual.errors(metric, replace(original, peak=self.peak), other)
                found = [max(parts) if metric == "zimtohrli" else float(np.mean(parts)), *parts * (metric == "vmaf")]
            elif original.planes:
                parts = [self._apply_metric(*pair) for pair in zip(before, after, strict=True)]
                found = [float(np.mean(parts)) if metric == "ssim" else self._apply_metric(before, after), *parts]
            else:
                found = [self._apply_metric(*self._without_labels(before, after))]
        return tuple(min(max(each, 0.0), LARGEST_ERROR) if math.isfinite(each) else LARGEST_ERROR for each in found)

    def _without_labels(self, original: NDArray[Any], variant: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        kept = [each for each in self.labels if np.array_equal(original.flat[each], variant.flat[each], equal_nan=True)]
        if not kept:
            return original, variant
        return np.delete(original, np.concatenate(kept)), np.delete(variant, np.concatenate(kept))

    def _refuse_new_specials(self, original: NDArray[Any], other: Reading) -> None:
        """Refuse a NaN or an infinity that only one of the two outputs has."""
        variant = other.values
        special = ~(np.isfinite(original) & np.isfinite(variant))
        if special.any():
            changed = special & (original != variant) & ~(np.isnan(original) & np.isnan(variant))
            if changed.any():
                index = int(changed.argmax())
                raise BadOutput(
                    f"has {variant.flat[index]:g} at {other.place(index).name},"
                    f" where the original has {original.flat[index]:g}"
                )

    def _apply_metric(self, original: NDArray[Any], variant: NDArray[Any]) -> float:
        measure = self.measure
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
                return max(float(np.abs(x - y).max()) for x, y in pieces)
            case "max-relative":
                return max(float(metrics.relative_changes(x, y, self.typical).max()) for x, y in pieces)
            case "mismatch":
                return sum(int((np.abs(x - y) > measure.tolerance).sum()) for x, y in pieces) / original.size
            case "psnr":
                return metrics.noise(pieces, original.size, self.peak)
        if shapes := self.reading.planes:
            planes = zip(video.split_planes(original, shapes), video.split_planes(variant, shapes), strict=True)
            return sum(x.size * metrics.dissimilarity(x, y, self.peak) for x, y in planes) / original.size
        return metrics.dissimilarity(original, variant, self.peak)

    def _best(self, values: Floats) -> Floats:
        """Return each list's first k items or, where the numbers are scores, the positions of its k best."""
        lists = values.reshape(-1, self.list_length)
        if self.measure.better:
            lists = np.argsort(lists if self.measure.better == "lower" else -lists, kind="stable").astype(np.float64)
        return lists[:, : self.measure.k]


def prepare(reading: Reading, measure: Measure) -> Baseline:
    """Return the baseline for an original's reading. Raise BadOutput, with the fix, if the measure does not fit."""
    values = reading.values
    if not np.isfinite(values).any():
        raise BadOutput("holds only NaN or infinity" if values.size else "has no number left after `ignore_numbers`")
    if measure.weights and len(measure.weights) != values.size and len(measure.weights) != reading.row_width():
        raise BadOutput(
            f"holds {reading.description}, but `weights` has {len(measure.weights)}; give one weight for each number,"
            " or one for each number of a row if all rows are alike"
        )
    if measure.metric in PERCEPTUAL:
        video.require_media(perceptual.PACKAGES[measure.metric])
    if side := {"ssim": metrics.SSIM_WINDOW, **perceptual.SMALLEST_SIDE}.get(measure.metric):
        shape = reading.planes[-(measure.metric == "ssim")] if reading.planes else values.shape
        is_fit = reading.is_picture if measure.metric == "ssimulacra2" else len(shape) in (2, 3)
        if not is_fit or min(shape[:2]) < side:
            raise BadOutput(
                f"holds {reading.description}, but {TITLES[measure.metric]} needs a picture of {side}×{side} or more;"
                ' try metric = "psnr"'
            )
    peak = measure.peak or reading.peak
    if peak is None and measure.metric in ("psnr", "ssim"):
        low, high = (float(pick(values[np.isfinite(values)])) for pick in (np.min, np.max))
        peak = min(high - low or math.inf, math.inf if measure.metric == "ssim" and high > low else max(high, -low))
    list_length = _list_length(reading, measure) if measure.metric == "top-k" else 0
    is_mean = reading.places and measure.metric in REGION_METRICS and not measure.weights
    columns = labels.label_columns(reading) if is_mean and not measure.columns else []
    if is_mean and measure.read in ("csv", "json"):  # an empty cell or a null is no number
        columns.append(np.flatnonzero(np.isnan(values)))
    typical = metrics.typical_size(values) if measure.metric in ("distortion", "max-relative") else 0
    return Baseline(reading, measure, peak or 1.0, typical, list_length, columns)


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
    """Return the loss, from each output's error against the input: relative, or with `loss` in the metric's unit."""
    if variant <= original:
        return 0.0
    before, after = map(measure.as_score().from_error, (original, variant))
    lost = abs(after - before) / (1 if measure.loss else before or math.ulp(0))
    return min(abs(lost), LARGEST_ERROR) if math.isfinite(lost) else LARGEST_ERROR


def check_quality(measure: Measure, original: float) -> None:
    """Refuse an original whose own error against the input gives a loss no meaning."""
    bounded = measure.as_score().unit == "similarity"
    if measure.loss and (original or measure.metric != "psnr"):
        return
    if original == 0 and not bounded:
        raise BadOutput('equals the input exactly, so a relative loss has no meaning; remove against = "input"')
    if original >= 1 and (bounded or measure.metric == "psnr"):
        raise BadOutput('bears no likeness to the input, so a relative loss has no meaning; remove against = "input"')
