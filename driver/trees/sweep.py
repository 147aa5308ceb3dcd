"""Sweeps: one loop at several settings, as in `a.c:7=off,0.5,once`, crossed with other such loops."""

import math
from collections.abc import Sequence
from itertools import product

from looppunch.driver.base.errors import UsageError

OFF = "off"
MOST_VARIANTS = 10_000


def sweep_specs(sweeps: Sequence[str]) -> list[list[str]]:
    """Return the SPECs of each combination, less the one that has every loop off."""
    axes = []
    for sweep in sweeps:
        place, equals, settings = sweep.rpartition("=")
        words = list(dict.fromkeys(word.strip() for word in settings.split(",")))
        if not equals or not all(words) or words == [OFF]:
            raise UsageError(f"--sweep: write {sweep!r} as a loop and its settings, as in blur.c:42=off,0.5,0.75+fill")
        axes.append([[] if word == OFF else [f"{place}={word}"] for word in words])
    if (count := math.prod(map(len, axes))) > MOST_VARIANTS:
        raise UsageError(f"--sweep: that is {count:,} variants; cross fewer settings, to {MOST_VARIANTS:,} at most")
    return [specs for combination in product(*axes) if (specs := [spec for each in combination for spec in each])]
