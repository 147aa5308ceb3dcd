"""The edits that the user's tree already holds, and patches that start from the tree as it is."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from looppunch.driver.base.files import head
from looppunch.driver.build.snapshot import NEVER_COPIED, SOURCE_SUFFIXES
from looppunch.driver.storage.output_dir import our_files, stored
from looppunch.rewriter.applied import Applied, read_applied
from looppunch.rewriter.emit.patch import unified_diff
from looppunch.rewriter.errors import Refused

APPLIED = "applied"
TOP = 1 << 18  # bytes; a file that is not named like C is read further only if these hold looppunch's macros

Texts = Mapping[str, bytes]


@dataclass(frozen=True)
class Patched:
    text: bytes
    edits: Applied


def project_files(root: Path) -> Iterator[str]:
    """Yield the names of the project's own files: not hidden ones, a build system's probes, or what looppunch wrote."""
    with stored(root) as store:
        ours = our_files(root, store)
    for folder, folders, files in os.walk(root):
        here, skipped = Path(folder).relative_to(root), {*NEVER_COPIED, "CMakeFiles", "meson-private"}
        folders[:] = [
            name for name in folders if name not in skipped and name[0] != "." and str(here / name) not in ours
        ]
        yield from (str(here / name) for name in files if name[0] != "." and (root / here / name).is_file())


def patched_files(root: Path, *, strict: bool = False) -> dict[str, Patched]:
    """Return the files whose edits can be taken out. With `strict`, raise Refused for a source whose edits cannot."""
    found = {}
    for name in sorted(project_files(root)):
        path, is_source = root / name, Path(name).suffix in SOURCE_SUFFIXES
        if path.is_symlink() or not os.access(path, os.R_OK) or not (is_source or b"LOOPPUNCH_" in head(path, TOP)):
            continue
        with suppress(*[] if strict and is_source else [Refused]):
            if edits := read_applied(name, text := path.read_bytes()):
                found[name] = Patched(text, edits)
    return found


def texts_of(patched: Mapping[str, Patched]) -> dict[str, bytes]:
    return {name: each.text for name, each in patched.items()}


def states(patched: Mapping[str, Patched], sources: Texts, old: Texts, new: Texts) -> list[dict[str, bytes]]:
    """Return the files that differ between two variants, as each has them, given the files that each edits."""
    exact = {**sources, **{name: each.edits.original for name, each in patched.items()}}
    return [{name: side.get(name, exact[name]) for name in {*old, *new}} for side in (old, new)]


def patch_from_tree(patched: Mapping[str, Patched], sources: Texts, edited: Texts) -> bytes:
    """Return the diff that replaces the tree's edits with those of one variant."""
    return unified_diff(*states(patched, sources, texts_of(patched), edited))
