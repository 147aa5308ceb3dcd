"""The result of every reader: the numbers that it measures, and as lines of text all else that the output holds."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from looppunch.driver.base.words import counted
from looppunch.driver.quality.output import BadOutput

Floats = NDArray[np.float64]
Parts = tuple[list["Reading"], int]  # the frames decoded from a file, and the offset at which they end

MAX_BYTES = 512 << 20
MAX_NUMBERS = 1 << 27
NUMBER = "\ue000"  # a character for private use


@dataclass(frozen=True)
class Reading:
    values: NDArray[Any]
    description: str  # two readings are comparable only if they agree in this and in shape
    peak: float | None = None  # the format's full scale
    rest: str = ""  # in that of a text, a table or JSON, NUMBER stands for each of the values in turn
    has_lines: bool = False  # the lines of `rest` are numbered as those of the file
    columns: tuple[str, ...] = ()  # the names of a table's
    is_picture: bool = False  # grey or RGB, and with 2 or 4 channels the last is opacity
    frames: int = 1  # joined along the first axis
    rate: int = 0  # of a sound
    planes: tuple[tuple[int, int], ...] = ()  # the shapes of the planes in each row of a video

    def marks(self) -> Iterator[tuple[int, str, str]]:
        """Yield for each NUMBER in `rest` its line's number, its line, and the words before it."""
        for number, line in enumerate(self.rest.split("\n"), 1):
            yield from ((number, line, label) for label in line.split(NUMBER)[:-1])

    def place(self, index: int) -> str:
        number, line, _ = next(islice(self.marks(), index, None), (0, "", ""))
        if not number:
            return f"element {[int(axis) for axis in np.unravel_index(index, self.values.shape)]}"
        if self.columns:
            return f"line {number}, column {excerpt(self.columns[index % len(self.columns)])}"
        return f'line {number} ("{excerpt(line)}")' if self.has_lines else f'"{excerpt(line)}"'

    def row_width(self) -> int | None:
        """Return how many numbers each row holds, or None if rows differ. In JSON, a row is the innermost list."""
        rows = Counter(number if self.has_lines else line.rpartition("[")[0] for number, line, _ in self.marks())
        widths = set(rows.values()) or {self.values.shape[-1]}
        return widths.pop() if len(widths) == 1 else None

    def without(self, positions: tuple[int, ...]) -> "Reading":
        """Leave out numbers by position, counted from 1 or from -1."""
        size, farthest = self.values.size, max(positions, key=abs)
        if abs(farthest) > size:
            raise BadOutput(f"holds {counted(size, 'number')}, so there is no number {farthest} for `ignore_numbers`")
        dropped = {position - 1 if position > 0 else size + position for position in positions}
        rest = "".join(NUMBER * (n >= 0 and n not in dropped) + s for n, s in enumerate(self.rest.split(NUMBER), -1))
        values = np.delete(self.values, sorted(dropped))
        return Reading(values, counted(values.size, "number"), self.peak, rest, self.has_lines)


def full_scale(values: NDArray[Any]) -> float | None:
    """Return the range of an 8- or 16-bit integer type, from 0 unless a value is below that. Wider types have none."""
    if values.dtype.kind not in "iu" or values.dtype.itemsize > 2:
        return None
    limits = np.iinfo(values.dtype)
    return float(limits.max - (limits.min if limits.min and values.min() < 0 else 0))


def check_count(count: int) -> None:
    if count > MAX_NUMBERS:
        raise BadOutput(f"holds over {MAX_NUMBERS:,} numbers, the limit; use a smaller input, or `compare`")


def excerpt(text: str, width: int = 80) -> str:
    """Shorten and clean program output for a one-line message, with # for each measured number."""
    text = text.strip().replace(NUMBER, "#")
    return "".join(c if c.isprintable() else " " for c in text[:width]) + "…" * (len(text) > width)
