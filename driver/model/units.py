"""Bounds and errors in each metric's own unit, such as dB for PSNR.

Everything else works with an error that is never negative and is better when lower.
"""

import math
import re
from dataclasses import dataclass
from typing import Literal

Unit = Literal["ratio", "absolute", "dB", "similarity"]
Quantity = Literal["metric", "command", "points lost", "share lost", "share of the limits"]

_TITLES = {"ssim": "SSIM", "ssimulacra2": "SSIMULACRA 2", "vmaf": "VMAF"}
_FULL_SCORES = {"ssim": 1, "top-k": 1, "ssimulacra2": 100, "vmaf": 100}

UNITS: dict[str, Unit] = {"max": "absolute", "zimtohrli": "absolute", "psnr": "dB"}  # any other metric's is a ratio
UNITS |= dict.fromkeys(_FULL_SCORES, "similarity")


def parse_bound(text: str, unit: Unit | None) -> float:
    """Return a bound that is written as text, such as "5%" or "35 dB"."""
    written = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*(%|dB)?\s*", text, re.IGNORECASE)
    if not written:
        raise ValueError(f'"{text}" is not a bound; write a number such as 0.05, or "5%"')
    if written[2] == "%" and unit == "absolute":
        raise ValueError('this metric is in a unit of its own; for a share, set metric = "max-relative"')
    if written[2] not in (None, "%") and unit != "dB":
        raise ValueError('a bound in dB goes with metric = "psnr", measured against the original')
    return float(written[1]) / (100 if written[2] == "%" else 1)


@dataclass(frozen=True)
class Scale:
    """What a measure's figures are. A `bound` decides how many digits they need, and what a command's are."""

    quantity: Quantity
    metric: str
    bound: float | None

    @property
    def unit(self) -> Unit:
        if self.quantity == "metric":
            return UNITS.get(self.metric, "ratio")
        is_absolute = self.quantity == "points lost" or (self.quantity == "command" and (self.bound or 0) > 1)
        return "absolute" if is_absolute else "ratio"

    def to_error(self, natural: float) -> float:
        """Convert a bound to an error. Raise ValueError if it is out of range."""
        if not math.isfinite(natural):
            raise ValueError(f"a bound is a finite number, not {natural}")
        if self.unit == "dB":
            if not 1 < natural <= 1000:
                raise ValueError(f"a PSNR bound is the lowest acceptable figure in dB, such as 30, not {natural:g}")
            return math.pow(10, -natural / 20)
        if self.unit == "similarity":
            full = _FULL_SCORES[self.metric]
            if not (full > 1) < natural < full:
                raise ValueError(
                    f"a {self.metric} bound is the lowest acceptable similarity, between {full > 1:d} and {full},"
                    f" such as {0.95 * full:g}, not {natural:g}"
                )
            return 1 - natural / full
        if natural <= 0:
            raise ValueError(f"an error must stay below its bound, so {natural:g} allows nothing; 0.01 is 1%")
        if self.metric == "zimtohrli" and self.unit == "absolute" and natural >= 0.5:
            raise ValueError(f"Zimtohrli is a distance, such as 0.001, so {natural:g} would allow anything")
        if self.unit == "ratio" and natural > 1 and self.quantity in ("metric", "share lost"):
            points = f"; for {natural:g} in the metric's own unit, write loss = {natural:g}"
            raise ValueError(
                f"{natural:g} would allow an error of {natural:.0%}; for {natural:g}%, write {natural / 100:g}"
                + points * (self.quantity == "share lost")
            )
        return natural

    def from_error(self, error: float) -> float:
        """The PSNR of an exact output is infinite."""
        if self.unit == "dB":
            return -20 * math.log10(error) if error > 0 else math.inf
        return _FULL_SCORES[self.metric] * (1 - error) if self.unit == "similarity" else error

    def describe(self, error: float) -> str:
        natural = self.from_error(error)
        if self.quantity == "points lost":
            return f"{natural:.3g}{' dB' * (self.metric == 'psnr')} lost"
        if self.unit == "dB":
            return f"{natural:.1f} dB" if error > 0 else "exact"
        if self.unit == "similarity":
            digits = 3 if self.metric == "ssim" else 1
            return (
                f"{_TITLES[self.metric]} {natural:.{digits}f}" if self.metric in _TITLES else f"{natural:.1%} overlap"
            )
        if self.unit == "absolute":
            return f"{natural:.3g}"
        text = f"{error:.1%}" if error < 100 else ">10000%"
        if 0 < error < 0.001:
            text = f"{100 * error:.2g}%" if error >= min(1e-6, (self.bound or 1) / 10) else "<0.0001%"
        return f"{text.replace('.0%', '%')} of the limit" if self.quantity == "share of the limits" else text
