"""`generate`: writes a perforated copy of the project."""

import json
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from looppunch.driver.base.blobs import Blobs
from looppunch.driver.base.errors import UsageError
from looppunch.driver.base.files import PathLike
from looppunch.driver.base.progress import Progress
from looppunch.driver.build.mirror import write_entry
from looppunch.driver.build.snapshot import Snapshot, archives_holding, take_snapshot
from looppunch.driver.commands.arguments import command
from looppunch.driver.storage.output_dir import OutputDir, note_output, our_files, stored
from looppunch.driver.trees.folders import replacing, require_replaceable
from looppunch.driver.trees.selection import Selection
from looppunch.driver.trees.sources import find_sources
from looppunch.rewriter.edit import rewrite

NEEDS_QUOTING = r"[^\w/.+@-]"
BUILD_FILE = r"[Mm]akefile$|\.(make?|mk|ninja)$"


@dataclass(frozen=True)
class Generated:
    """`levels` has one list of SPECs for each level from 1 up, in a switchable tree; otherwise the one variant."""

    folder: Path
    files: list[str]
    levels: list[list[str]]

    def to_json(self) -> str:
        perforations = self.levels[-1] if self.levels else []
        return json.dumps({"schema": 1} | asdict(self) | {"folder": str(self.folder), "perforations": perforations})


@command
def generate(
    variant: str | None = None,
    *,
    output: PathLike,
    loops: Sequence[str] = (),
    switchable: bool = False,
    force: bool = False,
    root: PathLike = ".",
    cflags: str | None = None,
    progress: Progress | None = None,
) -> Generated:
    """Write a perforated tree. A `switchable` one has the front's variants as levels, or the selection as level 1."""
    root, target = Path(root).resolve(), Path(root, output).resolve()
    selections = (
        _front(root) if switchable and not loops and variant in (None, "best") else [Selection(root, variant, loops)]
    )
    check_target(root, target, force)
    sources = find_sources(root, set().union(*(each.files() for each in selections)), cflags, progress or Progress())
    variants = [each.resolve(sources) for each in selections]
    if switchable:
        from looppunch.rewriter.levels import levels

        edited = levels(sources.catalog, variants)
    else:
        edited = rewrite(sources.catalog, variants[0])
    write_tree(root, target, edited, sources.program)
    return Generated(target, sorted(edited), [list(map(str, each)) for each in variants])


def _front(root: Path) -> list[Selection]:
    """Return the front and the best, the slowest first, without those that failed on the test inputs."""
    from looppunch.driver.storage.variants import latest_result, resolve_id

    with stored(root) as store:
        result, best = latest_result(store), resolve_id(store, "best")
    holding = [each for each in map(result.variant, {*result.front, best}) if not each.test or each.test.holds]
    return [Selection(root, each.id) for each in sorted(holding, key=lambda each: each.speedup or 0)]


def check_target(root: Path, target: Path, force: bool) -> None:
    out = OutputDir.of(root)
    if root.is_relative_to(target):
        raise UsageError(f"{target} holds the project itself, which is never changed. Name a new folder")
    if target == out.folder or any(target.is_relative_to(each) for each in (out.cache, out.work)):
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
