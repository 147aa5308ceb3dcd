"""The result of every reader: an array of numbers, and on request the place that each came from.

Places are costly and seldom needed, so a reader returns a function that reads the output again to yield them.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from looppunch.driver.quality.output import BadOutput

Floats = NDArray[np.float64]

MAX_BYTES = 512 << 20
MAX_NUMBERS = 1 << 27
NUMBER = "\ue000"  # stands for a measured number in `Reading.rest`


@dataclass(frozen=True)
class Place:
    name: str  # "line 3", "$.runs[0].price"
    row: int | str  # numbers of one row share this
    text: str = ""  # its line, with # for each number
    label: str = ""  # what the output calls the number: the words before it, its column or its key


@dataclass(frozen=True)
class Reading:
    values: NDArray[Any]
    description: str  # two readings are comparable only if they agree in this and in shape
    places: Callable[[], Iterator[Place]] | None = None
    peak: float | None = None  # the format's full scale
    rest: str = ""  # all else that the output holds, as lines of text
    is_picture: bool = False  # grey or RGB, and with 2 or 4 channels the last is opacity
    frames: int = 1  # joined along the first axis
    rate: int = 0  # of a sound
    planes: tuple[tuple[int, int], ...] = ()  # the shapes of the planes in each row of a video

    def place(self, index: int) -> Place:
        found = next(islice(self.places(), index, None), None) if self.places else None
        position = ", ".join(str(axis) for axis in np.unravel_index(index, self.values.shape))
        return found or Place(f"element [{position}]", 0)

    def row_width(self) -> int | None:
        """Return how many numbers each row holds, or None if rows differ."""
        if self.values.ndim > 1 or not self.places:
            return int(self.values.shape[-1])
        widths = set(Counter(place.row for place in self.places()).values())
        return widths.pop() if len(widths) == 1 else None

    def without(self, positions: tuple[int, ...]) -> "Reading":
        """Leave out numbers by position, counted from 1 or from -1."""
        size, places = self.values.size, self.places
        for position in positions:
            if abs(position) > size:
                raise BadOutput(f"holds {counted(size)}, so there is no number {position} for `ignore_numbers`")
        dropped = {position - 1 if position > 0 else size + position for position in positions}
        return replace(
            self,
            values=np.delete(self.values, sorted(dropped)),
            description=counted(size - len(dropped)),
            places=(lambda: (place for i, place in enumerate(places()) if i not in dropped)) if places else None,
            rest="".join(text + NUMBER * (n not in dropped) for n, text in enumerate(self.rest.split(NUMBER)))[:-1],
            is_picture=False,
        )


Parts = tuple[list[Reading], int]  # the frames decoded from a file, and the offset at which they end


def full_scale(values: NDArray[Any]) -> float | None:
    """Return the range of an 8- or 16-bit integer type, from 0 unless a value is below that. Wider types have none."""
    if values.dtype.kind not in "iu" or values.dtype.itemsize > 2:
        return None
    limits = np.iinfo(values.dtype)
    return float(limits.max - (limits.min if limits.min and values.min() < 0 else 0))


def counted(count: int, noun: str = "number") -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def check_count(count: int) -> None:
    if count > MAX_NUMBERS:
        raise BadOutput(f"holds over {counted(MAX_NUMBERS)}, the limit; use a smaller input, or `compare`")


def excerpt(text: str, width: int = 80) -> str:
    """Shorten and clean program output for a one-line message."""
    text = text.strip()
    shown = "".join(c if c.isprintable() else " " for c in text[:width])
    return shown + "…" if len(text) > width else shown
