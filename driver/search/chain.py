"""The chain: the variants that the test inputs will judge, in an order that is fixed before they are looked at.

They are tested in turn, up to the first failure. That is fixed-sequence testing: whichever of those that passed is
then chosen, the chance of a false pass is no more than that of one test.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from looppunch.driver.model.settings import SETTINGS

T = TypeVar("T")

SAFE = 0.5  # of the bound: options that take no more leave room for edits, and seldom fail on fresh inputs


def chain_gains(most: float) -> list[float]:
    """Return the gains that a chain aims at on its way to the greatest, in rising order and without that one."""
    start = SETTINGS.chain_start * most
    return [start, *sorted(most - loss for loss in SETTINGS.chain_losses if most - loss > 3 / 2 * start)]


def steps_at(gains: Mapping[T, float], aims: Iterable[float]) -> list[T]:
    """Return for each aim the first step that reaches it, or else the one that comes nearest. Steps come mildest first."""
    gaining = [each for each in gains if gains[each] > 0]
    nearest = sorted(gaining, key=gains.__getitem__)[-1:]
    return list(
        dict.fromkeys(step for aim in aims for step in [*(e for e in gaining if gains[e] >= aim), *nearest][:1])
    )


def chain_of(items: Iterable[T], gain: Callable[[T], float], risk: Callable[[T], float]) -> list[T]:
    """Return the safest item for each of `chain_gains`, and for the greatest gain; the safest first.

    An item's risk is raised for its gain, since a rare input can punish what no training input did. Items that leave no
    room under the bound count only where there is no other.
    """
    gaining = sorted((each for each in items if gain(each) > 0), key=risk)
    fitting = [each for each in gaining if risk(each) < 1] or gaining[:1]
    most = max(map(gain, fitting), default=0)
    fitting.sort(key=lambda each: risk(each) + SETTINGS.risk_of_gain * gain(each) / most)
    start, *others = chain_gains(most)
    aims = (start / 2, *others, most)  # the first may have gained less than was aimed at
    places = {next(n for n, each in enumerate(fitting) if gain(each) >= aim) for aim in aims if most}
    return [fitting[place] for place in sorted(places)]


def chain_with_options(
    items: Sequence[T], unedited: Sequence[T], gain: Callable[[T], float], risk: Callable[[T], float]
) -> list[T]:
    """Return a chain of options up to the fastest safe ones, and then one of gains over those.

    `unedited` are the items with no edit. The fastest of those is in it too. Where a safer patch beats that one, it
    comes last, and so blocks none.
    """
    safe, fastest = (sorted((each for each in unedited if risk(each) <= most), key=gain)[-1:] for most in (SAFE, 1))
    base = sum(map(gain, safe))
    chain = chain_of(items, lambda each: gain(each) - base, risk)
    for item in (each for each in fastest if each not in chain):
        slower = sum(gain(each) < gain(item) for each in chain)
        is_beaten = any(risk(each) <= risk(item) for each in chain[slower:])
        chain.insert(len(chain) if is_beaten else slower, item)
    safest = chain_of((each for each in unedited if gain(each) <= base), gain, risk)[:1]
    return list(dict.fromkeys([*safest, *safe, *chain]))
