"""The job that builds a variant and returns its binaries, for `looppunch build`."""

import io
import os
from dataclasses import dataclass
from pathlib import Path

from looppunch.driver.build.build_dir import Built
from looppunch.driver.build.snapshot import build_dirs_in
from looppunch.driver.measure.host import Host
from looppunch.driver.measure.job import Job


@dataclass(frozen=True)
class ExportResult:
    built: Built
    binaries: dict[str, bytes]
    links: dict[str, str]  # the binaries' other names, such as a library's soname


@dataclass(frozen=True)
class ExportJob(Job[ExportResult]):
    def perform(self, host: Host) -> ExportResult:
        with host.lock.take():
            built = host.builder.build(self.spec)
        if built.problem:
            return ExportResult(built, {}, {})
        contents = zip(built.linked, host.builder.binaries(built), strict=True)
        binaries = {name: _portable(name, data, host.workspace.out.work) for name, data in contents}
        entries = {**host.project.snapshot.entries, **built.files}
        links = {
            name: entry.content
            for name, entry in entries.items()
            if entry.kind == "link" and os.path.normpath(Path(name).parent / entry.content) in binaries
        }
        return ExportResult(built, binaries, links)


def _portable(name: str, data: bytes, work: Path) -> bytes:
    """Return a binary with the loader's paths into its build directory made relative to the binary."""
    from elftools.elf.elffile import ELFFile

    table = ELFFile(io.BytesIO(data)).get_section_by_name(".dynstr") if data.startswith(b"\x7fELF") else None
    if table is None:
        return data
    start, end = table["sh_offset"], table["sh_offset"] + table["sh_size"]
    origin = b"$ORIGIN/" + os.fsencode(os.path.relpath(".", os.path.dirname(name) or "."))
    moved = build_dirs_in(work).sub(lambda found: origin.ljust(len(found[0]), b"/"), data[start:end])
    return data[:start] + moved + data[end:] if len(moved) == end - start else data
