"""A part of an image, an array or a sound, with its own error."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Region:
    """`box` holds the first and the one past the last index on each axis, rows first. `where` says that in words."""

    error: float
    box: tuple[tuple[int, int], ...]
    where: str
    file: str = ""
    input: str = ""
