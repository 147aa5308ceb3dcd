"""Finds the variants that the model says are best for their risk: a knapsack with one choice for each target.

The targets are added one at a time, the hottest first, and only the partial variants on the front are kept.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from looppunch.driver.search.effects import Effects, Estimate
from looppunch.driver.search.evaluator import Variant
from looppunch.driver.search.rule import Array, Rule

RISK_STEPS = 50  # to a bound: of variants whose risks are closer than one step, the best is kept


@dataclass(frozen=True)
class Proposal:
    variant: Variant
    value: float
    risk: float


def predicted_front(
    choices: Iterable[Sequence[Estimate]],
    effects: Effects,
    start: Array,
    rule: Rule,
    value: Callable[[Array, Array], Array],
    most_risk: float,
) -> list[Proposal]:
    """Return the front, the safest first. `start` is each input's error with no edit, to the model's power.

    `choices` are the edits of each target, and `value` turns a share of the work and a number of edits into a value.
    """
    variants: list[Variant] = [frozenset()]
    kept, errors = np.ones((1, len(effects.weights))), start[None]

    def risk(sums: Array) -> Array:
        return rule.risk(np.maximum(sums, 0) ** (1 / effects.power))

    values, risks = value(np.array([effects.work([])]), np.zeros(1)), risk(errors)
    for estimates in filter(None, choices):
        factors = np.array([np.ones(len(effects.weights)), *(each.kept for each in estimates)])
        added = np.array([np.zeros(len(start)), *(each.errors for each in estimates)])
        edits = np.array([len(each) for each in variants])[:, None] + (np.arange(len(factors)) > 0)
        values = value(effects.rest + (kept * effects.weights) @ factors.T, edits).ravel()
        risks = risk(errors[:, None] + added).ravel()
        best = _on_front(values, risks, most_risk)
        old, new = np.divmod(best, len(factors))
        variants = [variants[o] | {estimates[n - 1].edit} if n else variants[o] for o, n in zip(old, new, strict=True)]
        kept, errors, values, risks = kept[old] * factors[new], errors[old] + added[new], values[best], risks[best]
    return [Proposal(*each) for each in zip(variants, map(float, values), map(float, risks), strict=True)]


def _on_front(values: Array, risks: Array, most_risk: float) -> np.ndarray:
    """Return the places of those that beat every safer one, and of the safest whatever its risk."""
    order = np.lexsort((risks, -values, np.ceil(risks * RISK_STEPS)))
    record = np.maximum.accumulate(values[order])
    is_better = np.concatenate([[True], (record[1:] > record[:-1]) & (risks[order][1:] <= most_risk)])
    return np.asarray(order[is_better])
