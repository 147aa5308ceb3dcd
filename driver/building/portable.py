"""Makes a built binary find its own libraries wherever the user puts it."""

import io
import os
from pathlib import Path

from looppunch.driver.building.blobs import Blobs
from looppunch.driver.building.snapshot import Entry, build_dirs_in


def portable(name: str, entry: Entry, blobs: Blobs, work: Path) -> bytes:
    """Return the binary `name`, with the loader's paths into its build directory made relative to the binary."""
    from elftools.elf.elffile import ELFFile

    data = blobs.path(entry.content).read_bytes()
    table = ELFFile(io.BytesIO(data)).get_section_by_name(".dynstr") if entry.names_build_dir else None
    if table is None:
        return data
    start, end = table["sh_offset"], table["sh_offset"] + table["sh_size"]
    origin = b"$ORIGIN/" + os.fsencode(os.path.relpath(".", os.path.dirname(name) or "."))
    moved = build_dirs_in(work).sub(lambda found: origin.ljust(len(found[0]), b"/"), data[start:end])
    return data[:start] + moved + data[end:] if len(moved) == end - start else data
