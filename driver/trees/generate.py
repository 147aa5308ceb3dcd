"""Write a perforated copy of the project."""

import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from looppunch.driver.building.blobs import Blobs
from looppunch.driver.building.mirror import write_entry
from looppunch.driver.building.snapshot import Snapshot, archives_holding, take_snapshot
from looppunch.driver.errors import UsageError
from looppunch.driver.home import Home, note_output, our_files, stored
from looppunch.driver.trees.folders import replacing, require_replaceable

NEEDS_QUOTING = r"[^\w/.+@-]"
BUILD_FILE = r"[Mm]akefile$|\.(make?|mk|ninja)$"


def check_target(root: Path, target: Path, force: bool) -> None:
    home = Home.of(root)
    if root.is_relative_to(target):
        raise UsageError(f"{target} holds the project itself, which is never changed. Name a new folder")
    if target == home.folder or any(target.is_relative_to(each) for each in (home.cache, home.work)):
        raise UsageError(f"{target} is looppunch's own. Name a new folder")
    if require_replaceable(target) and not force:
        raise UsageError(f"{target} has files in it. Name a new folder, or add --force to replace those of looppunch")


def write_tree(root: Path, target: Path, edited: Mapping[str, bytes], program: str) -> None:
    """Leave out old objects, archives of edited files and the old program, so the build cannot miss the edit."""
    with stored(root) as store:
        leave_out = {*our_files(root, store), os.path.relpath(target, root)}
    note_output(root, target)
    with replacing(target) as tree:
        blobs = Blobs(tree.parent / "blobs")
        snapshot = take_snapshot(root, blobs, leave_out=leave_out, program=program)
        if lost := [name for name in edited if name not in snapshot.entries]:
            raise UsageError(f"{lost[0]} lies in a folder that is not copied, so its edit would be lost")
        _check_relocation(snapshot, target)
        stale = archives_holding(snapshot, blobs, edited)
        for name, entry in snapshot.entries.items():
            if name in stale:
                continue
            if name in edited:
                entry = replace(entry, kind="file", content=blobs.put(edited[name]), mtime=0, relocate=False)
            if entry.kind == "large":
                (tree / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(blobs.path(entry.content), tree / name)
            else:
                write_entry(tree / name, entry, blobs, root, target)
            if entry.kind == "file":
                (tree / name).chmod(entry.mode)


def _check_relocation(snapshot: Snapshot, target: Path) -> None:
    """Refuse a target whose path needs quotes that the configured build files lack."""
    if awkward := set(re.findall(NEEDS_QUOTING, str(target))) - set(str(snapshot.root)):
        for name, entry in snapshot.entries.items():
            if entry.relocate and re.search(BUILD_FILE, name):
                raise UsageError(
                    f"{name} names the project by its absolute path, and would not work in a folder whose path has "
                    f"{min(awkward)!r} in it. Name a plainer folder, or remove what was configured first"
                )
