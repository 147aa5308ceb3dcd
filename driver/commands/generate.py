"""`generate`: writes a perforated copy of the project."""

import json
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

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
from looppunch.rewriter.plain import rewrite_plainly, warnings_on_lines

if TYPE_CHECKING:
    from looppunch.driver.model.result import Result

NEEDS_QUOTING = r"[^\w/.+@-]"
BUILD_FILE = r"[Mm]akefile$|\.(make?|mk|ninja)$"


@dataclass(frozen=True)
class Generated:
    """`levels` has one list of SPECs for each level from 1 up, in a switchable tree; otherwise the one variant.

    For the front, `trees` has the SPECs of each subfolder. `options` are those with which the variant must be run.
    """

    folder: Path
    files: list[str]
    levels: list[list[str]]
    trees: dict[str, list[str]] = field(default_factory=dict)
    options: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def to_json(self) -> str:
        perforations = self.levels[-1] if self.levels else []
        return json.dumps({"schema": 1} | asdict(self) | {"folder": str(self.folder), "perforations": perforations})


@command
def generate(
    variant: str | None = None,
    *,
    output: PathLike,
    loops: Sequence[str] = (),
    front: bool = False,
    switchable: bool = False,
    plain: bool = False,
    force: bool = False,
    root: PathLike = ".",
    cflags: str | None = None,
    progress: Progress | None = None,
) -> Generated:
    """Write a perforated tree. A `switchable` one has the front's variants as levels, or the selection as level 1.

    With `front`, write a tree for each variant on the front, and an index of their figures. A `plain` tree has
    numbers in place of macros.
    """
    root, target = Path(root).resolve(), Path(root, output).resolve()
    if front and (variant or loops or switchable):
        raise UsageError("--front writes the whole front, so it takes no selection and no --switchable")
    if plain and switchable:
        raise UsageError(
            "a tree whose level is chosen at run time has no plain form; leave out --plain or --switchable"
        )
    write = rewrite_plainly if plain else rewrite
    result = (
        _front(root, holding=switchable) if front or (switchable and not loops and variant in (None, "best")) else None
    )
    selections = [Selection(root, each.id) for each in result.variants] if result else [Selection(root, variant, loops)]
    check_target(root, target, force)
    sources = find_sources(root, set().union(*(each.files() for each in selections)), cflags, progress or Progress())
    variants, catalog = [each.resolve(sources) for each in selections], sources.catalog
    specs, measured = [list(map(str, each)) for each in variants], result.variants if result else []
    (progress or Progress()).warn(*(warnings := selections[-1].warnings()))
    if front and result:
        from looppunch.driver.report.formats import as_csv

        trees = {each.id: write(catalog, edits) for each, edits in zip(measured, variants, strict=True)}
        write_trees(root, target, trees, sources.program, index=as_csv(result))
        files = sorted(set().union(*trees.values()))
        return Generated(target, files, [], dict(zip(trees, specs, strict=True)), warnings=warnings)
    if switchable:
        from looppunch.rewriter.levels import levels

        edited = levels(catalog, variants, [(each.speedup or 0, each.error or 0) for each in measured])
    else:
        edited = write(catalog, variants[0])
        (progress or Progress()).warn(*(moved := list(warnings_on_lines(catalog, edited)) if plain else []))
        warnings += moved
    write_trees(root, target, {"": edited}, sources.program)
    return Generated(target, sorted(edited), specs, {}, dict(selections[-1].choices), warnings)


def _front(root: Path, *, holding: bool) -> "Result":
    """Return the last tune with only its front and best, the slowest first.

    With `holding`, only those that could stand in for the best: they have its options, and hold on the test inputs.
    """
    from looppunch.driver.storage.variants import tune_of_best

    with stored(root) as store:
        result = tune_of_best(store)
    best = result.variant(result.best or "")
    if holding and not best.perforations:
        raise UsageError("the best variant has no patch, so there are no levels to switch between; use its options")
    kept = [result.variant(name) for name in {*result.front, best.id}]
    if holding:
        kept = [each for each in kept if each.perforations and each.options == best.options]
        kept = [each for each in kept if not each.test or each.test.holds]
    return result.model_copy(update={"variants": sorted(kept, key=lambda each: each.speedup or 0), "also": []})


def check_target(root: Path, target: Path, force: bool) -> None:
    out = OutputDir.of(root)
    if root.is_relative_to(target):
        raise UsageError(f"{target} holds the project itself, which is never changed. Name a new folder")
    if target == out.folder or any(target.is_relative_to(each) for each in (out.cache, out.work)):
        raise UsageError(f"{target} is looppunch's own. Name a new folder")
    if require_replaceable(target) and not force:
        raise UsageError(f"{target} has files in it. Name a new folder, or add --force to replace those of looppunch")


def write_trees(
    root: Path, target: Path, trees: Mapping[str, Mapping[str, bytes]], program: str, index: str = ""
) -> None:
    """Write a copy of the project with its edited files in each subfolder of `target`; "" stands for that itself."""
    with stored(root) as store:
        leave_out = {*our_files(root, store), os.path.relpath(target, root)}
    note_output(root, target)
    with replacing(target) as folder:
        blobs = Blobs(folder.parent / "blobs")
        snapshot = take_snapshot(root, blobs, leave_out=leave_out, program=program)
        _check_relocation(snapshot, target)
        for name, edited in trees.items():
            _write_tree(snapshot, blobs, edited, folder / name, target / name)
        if index:
            (folder / "index.csv").write_text(index, encoding="utf-8")


def _write_tree(snapshot: Snapshot, blobs: Blobs, edited: Mapping[str, bytes], tree: Path, final: Path) -> None:
    """Leave out old objects, archives of edited files and the old program, so the build cannot miss the edit."""
    if lost := [name for name in edited if name not in snapshot.entries]:
        raise UsageError(f"{lost[0]} lies in a folder that is not copied, so its edit would be lost")
    stale = archives_holding(snapshot, blobs, [*edited, *snapshot.patched])
    tree.mkdir(exist_ok=True)
    for name, entry in snapshot.entries.items():
        if name in stale:
            continue
        if name in edited:
            entry = replace(entry, kind="file", content=blobs.put(edited[name]), mtime=0, relocate=False)
        if entry.kind == "large":
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(blobs.path(entry.content), tree / name)
        else:
            write_entry(tree / name, entry, blobs, snapshot.root, final)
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
