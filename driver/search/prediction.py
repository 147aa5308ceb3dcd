"""Predicts a variant's figures on all the inputs from its probe on one."""

from dataclasses import replace
from statistics import fmean

from looppunch.driver.search.evaluator import Screened


def extrapolated(base: Screened, base_probe: Screened, probe: Screened) -> Screened:
    """Return the figures of a variant whose difference from `base` is, on every input, what it is on the first."""
    added = probe.errors[0] - base_probe.error
    errors = tuple(max(0, error + added) for error in base.errors or (0,))
    kept = {
        loop: share * base.kept.get(loop, 1) / first if (first := base_probe.kept.get(loop, 1)) else share
        for loop, share in probe.kept.items()
    }
    return replace(probe, error=fmean(errors), errors=errors, kept=kept, work=None)
