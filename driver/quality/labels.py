"""Find the numbers that only label a row, such as an index, a time step or a grid's coordinates.

A label is left out of a mean only while the variant has its whole column unchanged, so a wrong guess hides no error.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from looppunch.driver.quality.reading import NUMBER, Floats, Reading

Columns = list[NDArray[np.intp]]


def label_columns(reading: Reading) -> Columns:
    """Return the positions of each column that counts evenly, or that leads its row and is sorted or on a grid."""
    values, found = reading.values.ravel(), []
    for table in _tables(reading):
        is_leading = True
        for place, column in enumerate(table.T, 1):
            steps = np.diff(values[column])
            is_sorted = (steps >= 0).all() or (steps <= 0).all()
            is_key = len(column) > 2 and (is_sorted or _is_even(np.unique(values[column])))
            is_leading = is_leading and place < table.shape[1] and (is_key or list(values[column]) in ([0, 1], [1, 2]))
            if is_leading or _is_even(values[column]):
                found.append(column)
    return found


def _is_even(values: Floats) -> bool:
    steps = np.diff(values)
    return len(steps) > 1 and steps[0] != 0 and np.allclose(steps, steps.mean(), rtol=0.02, atol=0)


def _tables(reading: Reading) -> Iterator[NDArray[np.intp]]:
    """Yield the positions of the numbers in lines that have the same words, and in lines that have as many numbers."""
    if reading.values.ndim == 2:
        yield np.arange(reading.values.size).reshape(reading.values.shape)
        return
    starts, position = defaultdict[tuple[str, int], list[int]](list), 0
    for line in reading.rest.split("\n"):
        if count := line.count(NUMBER):
            for words in {"", line.replace(" ", "")}:
                starts[words, count].append(position)
            position += count
    for (_, count), rows in starts.items() if position == reading.values.size else ():
        if len(rows) > 1:
            yield np.add.outer(rows, np.arange(count))
