"""Find the numbers that only label a row, such as an index, a time step or a grid's coordinates.

A label is left out of a mean only while the variant has its whole column unchanged, so a wrong guess hides no error.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from looppunch.driver.quality.reading import NUMBER, Floats, Reading

MOST_LISTS = 1000  # each costs a few calls of NumPy


@np.errstate(all="ignore")
def label_columns(reading: Reading) -> list[NDArray[np.intp]]:
    """Return the positions of each column that counts evenly, or leads its row and is sorted or on a grid.

    Beside fractions, whole numbers are labels too where they lead or only rise. In JSON, every key counts as leading.
    """
    values, any_fraction, found = reading.values.ravel(), (reading.values % 1 > 0).any(), []
    for table in _tables(reading):
        is_leading, has_fractions = True, (values[table] % 1 > 0).any() if reading.has_lines else any_fraction
        for place, positions in enumerate(table.T, 1):
            column, steps = values[positions], np.diff(values[positions])
            is_whole = (has_fractions and (column % 1 == 0).all()) or list(column) in ([0, 1], [1, 2])
            is_key = len(column) > 2 and (steps.min() >= 0 or steps.max() <= 0 or _is_even(np.unique(column)))
            is_leading = is_leading and (place < table.shape[1] or not reading.has_lines) and (is_key or is_whole)
            if is_leading or _is_even(column) or (is_whole and is_key and steps.min() > 0):
                found.append(positions)
    return found


def _is_even(values: Floats) -> bool:
    steps = np.diff(values)
    return len(steps) > 1 and steps[0] != 0 and np.allclose(steps, steps.mean(), rtol=0.02, atol=0)


def _tables(reading: Reading) -> Iterator[NDArray[np.intp]]:
    """Yield the positions of the numbers in lines that have the same words, and in lines that have as many numbers.

    A line like no other is a column by itself, or a list of pairs.
    """
    starts, position = defaultdict[tuple[str, int], list[int]](list), 0
    for line in re.sub(r" |\[\d+\]", "", reading.rest).split("\n"):
        if count := line.count(NUMBER):
            for words in {"", line}:
                starts[words, count].append(position)
            position += count
    for (words, count), rows in starts.items() if position == reading.values.size else ():
        if len(rows) > 1:
            yield np.add.outer(rows, np.arange(count))
        elif words and len(starts) < MOST_LISTS:
            yield from ((rows[0] + np.arange(count)).reshape(-1, n) for n in (1, 2) if count % n == 0 and count > 3 * n)
