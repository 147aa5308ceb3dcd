"""Chooses the rungs that a round of `auto` probes: by halving, on the ladders of the loops that are hot now."""

import math
from collections.abc import Mapping, Sequence

from looppunch.driver.search.effects import Effects, Estimate
from looppunch.driver.search.space import Ladder, Space
from looppunch.rewriter.transforms.spec import Perforation


def first_probes(space: Space, price: float) -> list[Perforation]:
    """Return the rungs that are probed while nothing is known."""
    effects = Effects(space.profile, 1, {})
    return next_probes(space.ladders, hot_shares(space, space.ladders, effects, []), effects, 0, price)


def hot_shares(
    space: Space, ladders: Sequence[Ladder], effects: Effects, leader: Sequence[Estimate]
) -> dict[str, float]:
    """Return the part of the leader's work that each hot target would hold without its own edit."""
    shares = {}
    for target in dict.fromkeys(ladder.target for ladder in ladders):
        others = [each for each in leader if each.edit.target != target]
        shares[target] = space.share_of(target, effects.left(others), effects.work(others))
    hot = sorted((each for each in shares if shares[each] >= space.min_share), key=lambda each: -shares[each])
    return {target: shares[target] for target in hot[: space.most]}


def next_probes(
    ladders: Sequence[Ladder], shares: Mapping[str, float], effects: Effects, bound: float, price: float
) -> list[Perforation]:
    """Return at most one rung of each ladder, the greatest possible gain first.

    `shares` are the `hot_shares`. A ladder starts in its middle, and goes on while it could gain an edit's price.
    """
    probes: dict[Perforation, float] = {}
    for ladder in (each for each in ladders if each.target in shares):
        if not any(map(effects.worst, ladder.rungs)):
            if (gain := _gain(shares[ladder.target], ladder.kept[-1])) > price:
                probes[ladder.rungs[ladder.middle]] = gain + 1  # before any ladder's second probe
        elif (found := _next_rung(ladder, shares[ladder.target], effects, bound)) and found[1] > price:
            probes[ladder.rungs[found[0]]] = min(found[1], 1)
    return sorted(probes, key=lambda edit: -probes[edit])


def _next_rung(ladder: Ladder, share: float, effects: Effects, bound: float) -> tuple[int, float] | None:
    """Return the rung halfway between the highest that fits and the next that does not, and what could be gained."""
    errors = {rung: worst[0] for rung, edit in enumerate(ladder.rungs) if (worst := effects.worst(edit))}
    fits = max((rung for rung, error in errors.items() if error < bound), default=-1)
    fails = min((rung for rung in errors if rung > fits), default=len(ladder.rungs))
    if fits < 0:  # the error may fall with the square of the share skipped, and a crash not at all
        scaled = [errors[fails] * ((1 - kept) / (1 - ladder.kept[fails])) ** 2 for kept in ladder.kept[:fails]]
        fails = sum(error < bound for error in scaled)
    if fails - fits < 2:
        return None
    return (fits + fails) // 2, _gain(share, ladder.kept[fails - 1]) - _gain(
        share, ladder.kept[fits] if fits >= 0 else 1
    )


def _gain(share: float, kept: float) -> float:
    return -math.log(1 - share * (1 - kept))
