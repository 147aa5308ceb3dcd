"""The harmonic-mean score, the Pareto front, and the price of an edit."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from looppunch.driver.model.settings import SETTINGS

T = TypeVar("T")


def score(speedup: float, error: float, bound: float) -> float | None:
    """Return the harmonic mean of the gain and the share of the bound left; None unless both are positive."""
    if speedup <= 1 or not error < bound:
        return None
    return 2 / (1 / (speedup - 1) + 1 / (1 - error / bound))


def price(edits: int, added_error: float | None, bound: float, edit_price: float) -> float:
    """Return the gain, as the logarithm of a speedup, that so many further edits must bring to be worth having.

    `added_error` is None if they change no input's error. Their risk is then unknown, and priced as the greatest.
    """
    share = 1 if added_error is None else min(1, max(0, added_error) / bound)
    return edits * edit_price + SETTINGS.error_price * share


def pareto(items: Iterable[T], figures: Callable[[T], tuple[float, float]]) -> list[T]:
    """Return the items that no other beats on both figures, speedup and error; the fastest first."""
    front: list[T] = []
    for item in sorted(items, key=lambda item: (-figures(item)[0], figures(item)[1])):
        if not front or figures(item)[1] < figures(front[-1])[1] or figures(item) == figures(front[-1]):
            front.append(item)
    return front
