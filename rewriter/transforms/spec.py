"""SPECs: `FILE:LINE[:COLUMN]=STRATEGY[:RATE][+REPAIR…][@CALLER]`, read and printed.

A file's name may hold any character, but what follows the last `=` never holds another, so the text is split
there. Rates are exact fractions, so a SPEC that is printed and read again is the same perforation.
"""

import re
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

from looppunch.rewriter.errors import SpecError
from looppunch.rewriter.transforms.registry import REPAIRS, STRATEGIES
from looppunch.rewriter.transforms.strategies.stride import Stride
from looppunch.rewriter.transforms.strategy import Strategy

# Repairs that stored results and patched trees may name, with the upgrade step. No edit is made with one.
WITHDRAWN = {"adapt": "write +fill in its place, or run `looppunch tune` again"}
_PLACE = re.compile(r"(.+?):([0-9]+)(?::([0-9]+))?", re.DOTALL)
_NUMBER = re.compile(r"[0-9]{1,18}/[0-9]{1,18}|[0-9]{0,18}\.?[0-9]{1,18}")


@dataclass(frozen=True)
class Perforation:
    """What to do to one target. A variant is a set of these. The strategy says what `rate` means."""

    target: str
    strategy: str
    rate: Fraction | None
    repairs: tuple[str, ...] = ()
    caller: str | None = None  # the edit applies only while this function runs

    def __post_init__(self) -> None:
        object.__setattr__(self, "rate", None if self.rate is None else Fraction(self.rate))
        if self.strategy not in STRATEGIES:
            raise SpecError(f"unknown strategy {self.strategy!r}: choose from {', '.join(STRATEGIES)}")
        STRATEGIES[self.strategy].check_rate(self.rate)
        for name in () if self.withdrawal else self.repairs:
            if name not in REPAIRS:
                raise SpecError(f"unknown repair {name!r}: choose from {', '.join(sorted(REPAIRS))}")
            if REPAIRS[name].replaces in self.repairs:
                raise SpecError(f"choose one of +{REPAIRS[name].replaces} and +{name}")
        object.__setattr__(self, "repairs", tuple(sorted(set(self.repairs))))
        if self.caller is not None and not (self.caller.isascii() and self.caller.isidentifier()):
            raise SpecError("`@` comes last, and is followed by a function's name, as in cap:32@search")
        if self.caller and self.repairs:
            raise SpecError("an edit under one caller takes no repair")
        if self.is_of_branch and (self.caller or self.repairs):
            raise SpecError(f"`{self.strategy}` takes no repair and no caller")

    @property
    def setting(self) -> str:
        """The SPEC's right-hand side."""
        rate = "" if self.rate is None else f":{_format_rate(self.rate)}"
        repairs = (f"+{name}" for name in self.repairs)
        return self.strategy + rate + "".join(repairs) + (f"@{self.caller}" if self.caller else "")

    @property
    def withdrawal(self) -> str | None:
        """The message for a setting that has a withdrawn repair; None for any other."""
        names = (repair.partition(":")[0] for repair in self.repairs)
        return next((f"+{name} has been withdrawn: {WITHDRAWN[name]}" for name in names if name in WITHDRAWN), None)

    @property
    def amount(self) -> Fraction:
        """The rate, or 1 for a strategy that takes none."""
        return Fraction(1) if self.rate is None else self.rate

    def describe(self) -> str:
        repairs = [self.withdrawal] if self.withdrawal else [REPAIRS[name].summary for name in self.repairs]
        return "; ".join([self.strategy_words, *repairs])

    @property
    def strategy_words(self) -> str:
        words = STRATEGIES[self.strategy].describe(self.amount)
        return f"{words}, while {self.caller} runs" if self.caller else words

    @property
    def is_of_branch(self) -> bool:
        """Whether its target is an `if`, and not a loop."""
        return STRATEGIES[self.strategy].condition_value is not None

    def kept_share(self, trips: float) -> float:
        """Return the share of iterations that still run, in a loop that has `trips` of them on average."""
        return STRATEGIES[self.strategy].kept_share(self.amount, max(trips, 1))

    def __str__(self) -> str:
        return f"{self.target}={self.setting}"


def _format_rate(rate: Fraction) -> str:
    """Return a decimal if that is exact and would be read back as the same rate, and else a fraction."""
    decimal = format(Decimal(rate.numerator) / Decimal(rate.denominator), "f")
    places = len(decimal.partition(".")[2])
    exact = 10**16 % rate.denominator == 0 and (places < 3 or _snap(rate, places) == rate)
    return decimal if exact else str(rate)


def parse_place(text: str) -> tuple[str, int, int | None]:
    """Return the file, line and column of `FILE:LINE[:COLUMN]`."""
    match = _PLACE.fullmatch(text)
    if not match or len(match[2]) > 9 or len(match[3] or "") > 9:
        raise SpecError(f"{text!r} is not a loop's place: write FILE:LINE or FILE:LINE:COLUMN")
    return match[1], int(match[2]), int(match[3]) if match[3] else None


def parse_spec(text: str) -> Perforation:
    place, equals, setting = text.rpartition("=")
    if not equals or not _PLACE.fullmatch(place):
        raise SpecError(
            f"{text!r} is not a SPEC: write FILE:LINE[:COLUMN]=STRATEGY[:RATE][+REPAIR], as in blur.c:42=stride:0.5"
        )
    setting, at, caller = setting.partition("@")
    head, *repairs = (part.strip() for part in setting.split("+"))
    strategy, colon, rate = head.partition(":")
    if not colon and _NUMBER.fullmatch(head):
        strategy, colon, rate = Stride.name, ":", head
    try:
        amount = _parse_rate(strategy, rate) if colon else None
        return Perforation(place, strategy, amount, tuple(repairs), caller.strip() if at else None)
    except SpecError as error:
        raise SpecError(f"{text}: {error}") from None


def _parse_rate(strategy: str, text: str) -> Fraction:
    if not _NUMBER.fullmatch(text) or re.search(r"/0+$", text):
        raise SpecError(f"{text!r} is not a rate: write a decimal such as 0.75 or a fraction such as 63/64")
    rate = Fraction(text)
    places = len(text.partition(".")[2])
    return _snap(rate, places) if places >= STRATEGIES.get(strategy, Strategy).rounded_places else rate


def _snap(rate: Fraction, places: int) -> Fraction:
    """Return the 1/n or 1 - 1/n that a decimal of so many places stands for, or else the rate itself."""
    if not 0 < rate < 1:
        return rate
    nearest = Fraction(1, round(1 / rate)) if rate < Fraction(1, 2) else 1 - Fraction(1, round(1 / (1 - rate)))
    return nearest if abs(nearest - rate) < Fraction(1, 10**places) else rate
