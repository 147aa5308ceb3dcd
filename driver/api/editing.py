"""`loops`, `diff` and `generate`, which need no config. Modules are imported late, to keep these quick."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from looppunch.driver.api.arguments import PathLike, command
from looppunch.driver.home import stored
from looppunch.driver.progress import Progress
from looppunch.driver.trees.generate import check_target, write_tree
from looppunch.driver.trees.selection import Selection
from looppunch.driver.trees.sources import GENERATED, find_sources, project_path
from looppunch.rewriter.edit import rewrite
from looppunch.rewriter.patch import unified_diff


@dataclass(frozen=True)
class LoopEntry:
    """`refused` is None, or the reason why nothing can be done to the loop."""

    loop: str
    function: str | None
    strategies: list[str]
    refused: str | None
    repairs: list[str]
    kind: str
    macro: str | None


@dataclass(frozen=True)
class Unparsed:
    """A function that could not be parsed. Its loops are left alone."""

    place: str
    function: str | None
    reason: str


@dataclass(frozen=True)
class Listing:
    loops: list[LoopEntry]
    unparsed: list[Unparsed]

    def to_json(self) -> str:
        return json.dumps({"schema": 1} | asdict(self))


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
def loops(
    files: Sequence[PathLike] = (), *, root: PathLike = ".", cflags: str | None = None, progress: Progress | None = None
) -> Listing:
    """List every loop in `files`, which may be folders, or in the whole project."""
    home = Path(root).resolve()
    names = [project_path(home, each) for each in files]
    wanted = [] if any((home / name).is_dir() for name in names) else names
    sources = find_sources(home, wanted, cflags, progress or Progress())

    def is_listed(file: str) -> bool:
        return not names or any(map(Path(file).is_relative_to, names))

    entries = []
    for loop in (each for each in sources.catalog.loops if is_listed(each.file)):
        refused = GENERATED if loop.file in sources.generated else loop.refused
        strategies, repairs = ([], []) if refused else (list(loop.strategies), list(loop.repairs))
        entries.append(LoopEntry(loop.id, loop.function, strategies, refused, repairs, loop.kind, loop.macro))
    failures = (each for each in sources.catalog.failures if is_listed(each.file))
    return Listing(entries, [Unparsed(f"{each.file}:{each.line}", each.function, each.reason) for each in failures])


@command
def diff(
    variant: str | None = None,
    *,
    loops: Sequence[str] = (),
    root: PathLike = ".",
    cflags: str | None = None,
    progress: Progress | None = None,
) -> bytes:
    """Return a unified diff for `variant` (`"best"` or an id), or for the SPECs in `loops`."""
    selection = Selection(Path(root).resolve(), variant, loops)
    sources = find_sources(selection.root, selection.files(), cflags, progress or Progress())
    return unified_diff(sources.catalog.sources, rewrite(sources.catalog, selection.resolve(sources)))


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
    """Writes a perforated tree. A `switchable` one has the front's variants as levels, or the selection as level 1."""
    home, target = Path(root).resolve(), Path(root, output).resolve()
    selections = (
        _front(home) if switchable and not loops and variant in (None, "best") else [Selection(home, variant, loops)]
    )
    check_target(home, target, force)
    sources = find_sources(home, set().union(*(each.files() for each in selections)), cflags, progress or Progress())
    variants = [each.resolve(sources) for each in selections]
    if switchable:
        from looppunch.rewriter.switchable import levels

        edited = levels(sources.catalog, variants)
    else:
        edited = rewrite(sources.catalog, variants[0])
    write_tree(home, target, edited, sources.program)
    return Generated(target, sorted(edited), [list(map(str, each)) for each in variants])


def _front(root: Path) -> list[Selection]:
    """Return the front and the best, the slowest first, without those that failed on the test inputs."""
    from looppunch.driver.saved import latest_result, resolve_id

    with stored(root) as store:
        result, best = latest_result(store), resolve_id(store, "best")
    holding = [each for each in map(result.variant, {*result.front, best}) if not each.test or each.test.holds]
    return [Selection(root, each.id) for each in sorted(holding, key=lambda each: each.speedup or 0)]
