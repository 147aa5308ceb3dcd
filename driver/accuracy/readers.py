"""Choose the reader that a measure names, after the checks that every file needs."""

from pathlib import Path

import numpy as np

from looppunch.driver.accuracy import arrays, document, table, text
from looppunch.driver.accuracy.output import BadOutput
from looppunch.driver.accuracy.reading import MAX_BYTES, Reading
from looppunch.driver.accuracy.settings import Measure


def require_file(path: Path) -> None:
    if not path.is_file():
        raise BadOutput("is not a regular file" if path.exists() else "was not written")


def read_file(path: Path, measure: Measure, *, strict: bool = False) -> Reading:
    """Raises BadOutput with a message that reads on from the output's name. `strict` is for the original's."""
    require_file(path)
    size = path.stat().st_size
    if not size:
        raise BadOutput("is empty")
    if measure.read == "size":
        return Reading(np.array([size]), "file size")
    if size > MAX_BYTES:
        raise BadOutput(
            f"is {size >> 20:,} MB, over the limit of {MAX_BYTES >> 20} MB; use a smaller input, or `compare`"
        )
    match measure.read:
        case "image":
            return arrays.read_image(path)
        case "binary":
            return arrays.read_binary(path, measure)
        case "npy":
            return arrays.read_npy(path)
        case "wav":
            return arrays.read_wav(path)
        case "json":
            return document.read_document(text.opener(path), measure)
        case "csv":
            return table.read_table(text.opener(path), measure, strict=strict)
        case _:
            return text.read_text(text.opener(path), measure, strict=strict)
