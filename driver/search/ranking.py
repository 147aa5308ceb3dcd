"""The harmonic-mean score, and the Pareto front."""

from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


def score(speedup: float, error: float, bound: float) -> float | None:
    """Return the harmonic mean of the gain and the share of the bound left; None unless both are positive."""
    if speedup <= 1 or not error < bound:
        return None
    return 2 / (1 / (speedup - 1) + 1 / (1 - error / bound))


def pareto(items: Iterable[T], figures: Callable[[T], tuple[float, float]]) -> list[T]:
    """Return the items that no other beats on both figures, speedup and error; the fastest first."""
    front: list[T] = []
    for item in sorted(items, key=lambda item: (-figures(item)[0], figures(item)[1])):
        if not front or figures(item)[1] < figures(front[-1])[1] or figures(item) == figures(front[-1]):
            front.append(item)
    return front
