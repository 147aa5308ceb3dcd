"""Puts the user's pinned edits under every variant that one of the paper's searches asks about."""

from collections.abc import Sequence
from dataclasses import replace

from looppunch.driver.measure.timing import Speed
from looppunch.driver.search.evaluator import Action, Evaluator, Screened, Variant
from looppunch.rewriter.transforms.spec import Perforation


class Pinned(Evaluator):
    """To the search, the pins alone are the original: speeds and work are relative to theirs, and errors are whole."""

    def __init__(self, real: Evaluator, pins: Variant, speed: Speed) -> None:
        self._real, self._pins, self._speed = real, pins, speed
        self._work = real.screen([pins])[0].work
        self.bound, self.min_gain, self.width = real.bound, real.min_gain, real.width

    def screen(self, variants: Sequence[Variant]) -> list[Screened]:
        screened = self._real.screen(self._whole(variants))
        return [replace(seen, work=seen.work and self._work and seen.work / self._work) for seen in screened]

    def build(self, variants: Sequence[Variant]) -> None:
        self._real.build(self._whole(variants))

    def time(self, variants: Sequence[Variant]) -> list[Speed | None]:
        return [speed and speed.over(self._speed.speedup) for speed in self._real.time(self._whole(variants))]

    def is_clean(self, variant: Variant) -> bool:
        return self._real.is_clean(variant | self._pins)

    def are_clean(self, variants: Sequence[Variant]) -> list[bool]:
        return self._real.are_clean(self._whole(variants))

    def milestone(self, variant: Variant) -> None:
        self._real.milestone(variant | self._pins)

    def note(self, action: Action, perforation: Perforation, variant: Variant, reason: str = "") -> None:
        self._real.note(action, perforation, variant | self._pins, reason)

    def affordable(self) -> int:
        return self._real.affordable()

    def announce(self, combinations: int, loops: int) -> None:
        self._real.announce(combinations, loops)

    def _whole(self, variants: Sequence[Variant]) -> list[Variant]:
        return [variant | self._pins for variant in variants]
