"""Finds the variants that the model says are best for their risk, and the way from one of them down to no edit."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from looppunch.driver.search.effects import Effects, Estimate
from looppunch.driver.search.evaluator import Variant
from looppunch.driver.search.rule import Array, Rule
from looppunch.driver.search.space import size_of

RISK_STEPS = 50  # to a bound: of variants whose risks are closer than one step, the best is kept
UNSEEN_RISK = 0.1  # of each edit, whatever the training inputs show: it is one more way to fail on a rare input
LEAST_LOSS = 1e-3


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
    most_edits: float,
) -> list[Proposal]:
    """Return the front, the safest first. `start` is each input's error with no edit, to the model's power.

    `choices` are the edits of each target, and `value` turns a share of the work and a `size_of` into a value.
    This is a knapsack: the targets are added one at a time, and only the partial variants on the front are kept.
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
        sizes = np.array(list(map(size_of, variants)))[:, None] + [0, *(size_of([each.edit]) for each in estimates)]
        values = value(effects.rest + (kept * effects.weights) @ factors.T, sizes)
        values = np.where(edits > most_edits, -np.inf, values).ravel()
        risks = risk(errors[:, None] + added).ravel()
        best = _on_front(values, risks, most_risk)
        old, new = np.divmod(best, len(factors))
        variants = [variants[o] | {estimates[n - 1].edit} if n else variants[o] for o, n in zip(old, new, strict=True)]
        kept, errors, values, risks = kept[old] * factors[new], errors[old] + added[new], values[best], risks[best]
    return [Proposal(*each) for each in zip(variants, map(float, values), map(float, risks), strict=True)]


def steps_down(
    ladders: Sequence[Sequence[Estimate]],
    effects: Effects,
    start: Array,
    rule: Rule,
    value: Callable[[Array, Array], Array],
) -> list[Proposal]:
    """Return the variant of the ladders' last rungs, and ever milder ones, down to no edit.

    Each step lowers one edit by a rung: the one that frees most risk for the value that it loses, there or at any
    lower rung, since one rung's measured error can be out of line.
    """

    def proposal(heights: Sequence[int]) -> Proposal:
        chosen = [rungs[height - 1] for rungs, height in zip(ladders, heights, strict=True) if height]
        errors = np.maximum(start + sum(each.errors for each in chosen), 0) ** (1 / effects.power)
        worth = value(np.array(effects.work(chosen)), np.array(size_of(each.edit for each in chosen)))
        return Proposal(frozenset(each.edit for each in chosen), float(worth), float(rule.risk(errors)))

    def freed(ladder: int, height: int) -> float:
        before, after = path[-1], proposal([*heights[:ladder], height, *heights[ladder + 1 :]])
        unseen = 0 if height else UNSEEN_RISK
        return (before.risk - after.risk + unseen) / max(before.value - after.value, LEAST_LOSS)

    path = [proposal(heights := [len(rungs) for rungs in ladders])]
    while any(heights):
        lower = ((ladder, height) for ladder, top in enumerate(heights) for height in range(top))
        heights[max(lower, key=lambda each: freed(*each))[0]] -= 1
        path.append(proposal(heights))
    return path


def _on_front(values: Array, risks: Array, most_risk: float) -> np.ndarray:
    """Return the places of those that beat every safer one, and of the safest whatever its risk."""
    order = np.lexsort((risks, -values, np.ceil(risks * RISK_STEPS)))
    record = np.maximum.accumulate(values[order])
    is_better = np.concatenate([[True], (record[1:] > record[:-1]) & (risks[order][1:] <= most_risk)])
    return np.asarray(order[is_better])
