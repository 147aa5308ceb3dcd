"""`loops`: lists every loop, and what can be done to it."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from looppunch.driver.base.files import PathLike, project_path
from looppunch.driver.base.progress import Progress
from looppunch.driver.build.discovery import GENERATED
from looppunch.driver.commands.arguments import command
from looppunch.driver.trees.sources import find_sources


@dataclass(frozen=True)
class LoopEntry:
    """`refused` is None, or why nothing can be done to the loop. `misfits` says that of each strategy and repair."""

    loop: str
    function: str | None
    strategies: list[str]
    refused: str | None
    repairs: list[str]
    kind: str
    macro: str | None
    misfits: dict[str, str] = field(default_factory=dict)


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


@command
def loops(
    files: Sequence[PathLike] = (), *, root: PathLike = ".", cflags: str | None = None, progress: Progress | None = None
) -> Listing:
    """List every loop in `files`, which may be folders, or in the whole project."""
    home = Path(root).resolve()
    names = [project_path(home, each) for each in files]
    wanted = [] if any((home / name).is_dir() for name in names) else names
    sources = find_sources(home, wanted, cflags, progress or Progress(), analysed=True)

    def is_listed(file: str) -> bool:
        return not names or any(map(Path(file).is_relative_to, names))

    entries, listed = [], []
    for loop in (each for each in sources.catalog.loops.values() if is_listed(each.file)):
        listed.append(loop.mark)
        refused = GENERATED if loop.file in sources.generated else loop.refused
        strategies, repairs = ([], []) if refused else (list(loop.strategies), list(loop.repairs))
        misfits = {} if refused else loop.misfits
        entries.append(LoopEntry(loop.id, loop.function, strategies, refused, repairs, loop.kind, loop.macro, misfits))
    failures = (each for each in sources.catalog.analyses.failures(listed) if is_listed(each.file))
    return Listing(entries, [Unparsed(f"{each.file}:{each.line}", each.function, each.reason) for each in failures])
