"""SPECs: `FILE:LINE[:COLUMN]=STRATEGY[:RATE][+REPAIR…]`, read and printed.

A file's name may hold any character, but what follows the last `=` never holds another, so the text is split
there. Rates are exact fractions, so a SPEC that is printed and read again is the same perforation.
"""

import re
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

STRATEGIES = ("stride", "once", "drop-first", "drop-last", "random", "cap")
REPAIRS = ("fill", "fill-nearest", "reuse", "scale")
MAX_DENOMINATOR = 65536
MAX_CAP = 2**31 - 1

_PLACE = re.compile(r"(.+?):([0-9]+)(?::([0-9]+))?", re.DOTALL)
_NUMBER = re.compile(r"[0-9]{1,18}/[0-9]{1,18}|[0-9]{0,18}\.?[0-9]{1,18}")


class SpecError(ValueError):
    """A SPEC is malformed, or names no loop."""


class Refused(Exception):
    """The loop cannot be perforated in this way. The message says why."""


@dataclass(frozen=True)
class Perforation:
    """What to do to one loop. `rate` is the share skipped; it is None for `once`, and N for `cap:N`."""

    loop: str
    strategy: str
    rate: Fraction | None
    repairs: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        _check_rate(self.strategy, self.rate)
        _check_repairs(self.repairs)
        object.__setattr__(self, "rate", None if self.rate is None else Fraction(self.rate))
        object.__setattr__(self, "repairs", tuple(sorted(set(self.repairs))))

    @property
    def setting(self) -> str:
        """The SPEC's right-hand side."""
        rate = "" if self.rate is None else f":{format_rate(self.rate)}"
        return self.strategy + rate + "".join(f"+{repair}" for repair in self.repairs)

    def __str__(self) -> str:
        return f"{self.loop}={self.setting}"


def format_rate(rate: Fraction) -> str:
    """A decimal where that is exact and cannot be taken for a rounded one, else a fraction."""
    decimal = format(Decimal(rate.numerator) / Decimal(rate.denominator), "f")
    places = len(decimal.partition(".")[2])
    exact = 10**16 % rate.denominator == 0 and (places < 3 or _snap(rate, places) == rate)
    return decimal if exact else str(rate)


def parse_place(text: str) -> tuple[str, int, int | None]:
    """The file, line and column of `FILE:LINE[:COLUMN]`."""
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
    head, *repairs = (part.strip() for part in setting.split("+"))
    strategy, colon, rate = head.partition(":")
    if not colon and _NUMBER.fullmatch(head):
        strategy, colon, rate = "stride", ":", head
    try:
        return Perforation(place, strategy, _parse_rate(strategy, rate) if colon else None, tuple(repairs))
    except SpecError as error:
        raise SpecError(f"{text}: {error}") from None


def _parse_rate(strategy: str, text: str) -> Fraction:
    if not _NUMBER.fullmatch(text) or re.search(r"/0+$", text):
        raise SpecError(f"{text!r} is not a rate: write a decimal such as 0.75 or a fraction such as 63/64")
    rate = Fraction(text)
    places = len(text.partition(".")[2])
    # A stride has few rates, so two places name one; the other strategies take 0.33 at its word.
    return _snap(rate, places) if places >= (2 if strategy == "stride" else 3) else rate


def _snap(rate: Fraction, places: int) -> Fraction:
    """The 1/n or 1 - 1/n that a decimal of so many places stands for, or else the rate itself."""
    if not 0 < rate < 1 or _is_stride(rate):
        return rate
    nearest = Fraction(1, round(1 / rate)) if rate < Fraction(1, 2) else 1 - Fraction(1, round(1 / (1 - rate)))
    return nearest if abs(nearest - rate) < Fraction(1, 10**places) else rate


def _is_stride(rate: Fraction) -> bool:
    return rate.numerator in (1, rate.denominator - 1)


def _check_rate(strategy: str, rate: Fraction | None) -> None:
    if strategy not in STRATEGIES:
        raise SpecError(f"unknown strategy {strategy!r}: choose from {', '.join(STRATEGIES)}")
    if strategy == "once":
        if rate is not None:
            raise SpecError("`once` takes no rate")
    elif strategy == "cap":
        if rate is None or rate != int(rate) or not 1 <= rate <= MAX_CAP:
            raise SpecError(f"`cap` needs a whole number of iterations from 1 to {MAX_CAP}, as in cap:100")
    elif rate is None:
        raise SpecError(f"`{strategy}` needs a rate, as in {strategy}:0.5")
    elif not 0 < rate < 1:
        raise SpecError("a rate is the share of iterations skipped, so it lies between 0 and 1, as in 0.5")
    elif Fraction(rate).denominator > MAX_DENOMINATOR:
        raise SpecError(f"the rate is too fine: use a fraction whose denominator is at most {MAX_DENOMINATOR}")
    elif strategy == "stride" and not _is_stride(Fraction(rate)):
        raise SpecError("a stride's rate is 1 - 1/n or 1/n, such as 0.25, 1/3, 0.5, 2/3, 0.75 or 63/64")


def _check_repairs(repairs: tuple[str, ...]) -> None:
    for repair in repairs:
        if repair not in REPAIRS:
            raise SpecError(f"unknown repair {repair!r}: choose from {', '.join(REPAIRS)}")
    if "fill" in repairs and "fill-nearest" in repairs:
        raise SpecError("choose one of +fill and +fill-nearest")
