"""The settings that the fuzzer tries of each strategy, and the iterations that the manual says they run."""

import math
from fractions import Fraction

SETTINGS = {
    "stride": ("stride:1/2", "stride:2/3", "stride:4/5", "stride:1/3", "stride:1/4"),
    "once": ("once",),
    "cap": ("cap:2", "cap:7"),
    "drop-first": ("drop-first:1/2", "drop-first:2/7"),
    "drop-last": ("drop-last:1/2", "drop-last:5/7"),
    "random": ("random:1/2",),
    "trim": ("trim:1/2", "trim:5/6"),
    "trim2": ("trim2:2/7", "trim2:2/3"),
    "centred": ("centred:1/2", "centred:3/4"),
}


def kept_iterations(setting: str, trips: int) -> list[int]:
    """Return the iterations that a setting runs. Those of `random` cannot be worked out."""
    strategy, _, given = setting.partition(":")
    rate = Fraction(given or 1)
    if strategy in ("once", "cap"):
        return list(range(min(int(rate), trips)))
    if strategy == "stride":
        period = rate.denominator
        return [k for k in range(trips) if (k % period == 0 if rate >= 0.5 else k % period != period - 1)]
    if strategy == "centred":
        return [k for k in range(trips) if (k - trips // 2) % rate.denominator == 0]
    if strategy in ("trim", "trim2"):
        edge = math.floor(rate * trips / 2)
        return [k for k in range(edge, trips - edge) if strategy == "trim" or (k - trips // 2) % 2 == 0]
    count = math.ceil((1 - rate) * trips)
    return list({"drop-last": range(count), "drop-first": range(trips - count, trips)}[strategy])
