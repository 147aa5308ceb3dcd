"""The chain: the variants that the test inputs will judge, in an order that is fixed before they are looked at.

They are tested in turn, up to the first failure. That is fixed-sequence testing: whichever of those that passed is
then chosen, the chance of a false pass is no more than that of one test. Other options run other code, so one
set's failure says little of the next. Each has a chain of its own, and the chains share that chance.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from looppunch.driver.model.settings import SETTINGS

T = TypeVar("T")


def chain_gains(most: float) -> list[float]:
    """Return the gains that a chain aims at on its way to the greatest, in rising order and without that one."""
    start = SETTINGS.chain_start * most
    return [start, *sorted(most - loss for loss in SETTINGS.chain_losses if most - loss > 3 / 2 * start)]


def steps_at(gains: Mapping[T, float], aims: Iterable[float]) -> list[T]:
    """Return for each aim the first step that reaches it, or else the nearest. Steps come mildest first."""
    gaining = [each for each in gains if gains[each] > 0]
    if not gaining:
        return []
    nearest = max(reversed(gaining), key=gains.__getitem__)
    return list(dict.fromkeys(next((each for each in gaining if gains[each] >= aim), nearest) for aim in aims))


def chain_of(items: Iterable[T], gain: Callable[[T], float], risk: Callable[[T], float]) -> list[T]:
    """Return the safest item for each of `chain_gains`, and for the greatest gain less a slight one; the safest first.

    An item's risk is raised for its gain, since a rare input can punish what no training input did. Items that leave no
    room under the bound count only where there is no other.
    """
    gaining = sorted((each for each in items if gain(each) > 0), key=risk)
    fitting = [each for each in gaining if risk(each) < 1] or gaining[:1]
    most = max(map(gain, fitting), default=0)
    fitting.sort(key=lambda each: risk(each) + SETTINGS.risk_of_gain * gain(each) / most)
    start, *others = chain_gains(most)
    aims = (start / 2, *others, most - SETTINGS.slight_share)  # the first may have gained less than was aimed at
    places = {next(n for n, each in enumerate(fitting) if gain(each) >= aim) for aim in aims if most}
    return [fitting[place] for place in sorted(places)]


def chain_over(
    options: Sequence[T], patches: Iterable[T], gain: Callable[[T], float], risk: Callable[[T], float]
) -> list[T]:
    """Return one set of options alone, if it is offered, and then a chain of the gains that patches add to it."""
    base = sum(map(gain, options))
    return [*options, *chain_of(patches, lambda each: gain(each) - base, risk)]


def in_order(chains: Iterable[list[T]], gain: Callable[[T], float], risk: Callable[[T], float]) -> list[list[T]]:
    """Return the chains by their greatest gain, the greatest first. Those with no room under the bound come last."""
    return sorted(filter(None, chains), key=lambda each: (risk(each[0]) >= 1, -max(map(gain, each))))


def part_of_chance(place: int) -> float:
    """Return the part of the chance of a false promise that goes to one of several chains. All parts add up to 1."""
    return SETTINGS.first_chain * (1 - SETTINGS.first_chain) ** place
