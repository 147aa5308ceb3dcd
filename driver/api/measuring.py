"""`profile`, `tune` and `build`, which run the project's own build."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from looppunch.driver.api.arguments import PathLike, command
from looppunch.driver.errors import UsageError
from looppunch.driver.home import Home, note_output
from looppunch.driver.profiling.profile import Gap
from looppunch.driver.progress import Progress
from looppunch.driver.result import Candidate, Result, Search
from looppunch.driver.saved import latest_result
from looppunch.driver.session import Options, open_session
from looppunch.driver.setup.starter import complete
from looppunch.driver.trees.batch import Batch, build_batch
from looppunch.driver.trees.selection import Selection
from looppunch.driver.trees.sources import Sources
from looppunch.driver.tuning.subject import Profiler, Subject
from looppunch.driver.tuning.summary import candidate_entry
from looppunch.driver.tuning.tune import Plan, run_tune, singles_of


@dataclass(frozen=True)
class Hotspots:
    """`instructions` is the total over the training inputs: counted by Callgrind, estimated by gcov."""

    profiler: str
    instructions: int
    candidates: list[Candidate]
    warnings: list[str]
    gaps: tuple[Gap, ...] = ()

    def to_json(self) -> str:
        candidates = [each.model_dump(exclude={"late"}) for each in self.candidates]
        return json.dumps({"schema": 1} | vars(self) | {"candidates": candidates, "gaps": list(map(vars, self.gaps))})


@command
def profile(
    *,
    profiler: Profiler = "gcov",
    root: PathLike = ".",
    config: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    fresh: bool = False,
    progress: Progress | None = None,
) -> Hotspots:
    """Return the candidates, the largest share first. The output is not measured, so [accuracy] may be unset."""
    with open_session(Path(root), Options(config or {}, jobs, None, fresh, progress or Progress())) as session:
        subject = Subject(session)
        found = subject.profile_by(profiler)
        candidates = [
            candidate_entry(
                subject, name, found.loops[name], f"refused: {why}" if (why := subject.refusal(name)) else ""
            )
            for name in subject.candidates(found)
        ]
        return Hotspots(profiler, round(found.instructions), candidates, subject.warnings, found.gaps)


@command
def tune(
    files: Sequence[PathLike] = (),
    *,
    bound: float | Sequence[float] = (),
    search: Search | None = None,
    paper: bool = False,
    max_loops: int | None = None,
    budget: float | None = None,
    root: PathLike = ".",
    config: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    fresh: bool = False,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Result:
    """Profiles, searches, confirms and ranks. `config` is laid over looppunch.toml, or stands in for it.

    Without a config, `files` are the C files of a program, and `build` and `run` are worked out.
    `budget` is in seconds. With several bounds, the result is for the first, and its `also` has the others. Ctrl-C
    returns what has been confirmed, with `stopped` set.
    """
    began = time.monotonic()
    plan = Plan(tuple(bound) if isinstance(bound, Sequence) else (bound,), search, paper, max_loops, budget)
    config = complete(Path(root).resolve(), list(map(str, files)), config or {}, progress or Progress(), fresh)
    with open_session(Path(root), Options(config, jobs, scheduler, fresh, progress or Progress())) as session:
        return run_tune(session, plan, began)


@command
def build(
    variants: Sequence[str] = (),
    *,
    loops: Sequence[str] = (),
    front: bool = False,
    every: bool = False,
    output: PathLike | None = None,
    root: PathLike = ".",
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Batch:
    """Compiles `variants`, one variant of the SPECs in `loops`, the `front`, and `every` candidate at each rate."""
    home = Path(root).resolve()
    selections = [Selection(home, name) for name in variants] + ([Selection(home, specs=loops)] if loops else [])
    if not (selections or front or every):
        raise UsageError("name what to build: `best`, ids, --loop SPEC, --front or --all")
    folder = Path(root, output).resolve() if output else Home.of(home).folder / "builds"
    if folder == home or folder.is_file():
        raise UsageError(f"{folder} cannot take the builds. Name a folder of their own")
    for selection in selections:
        selection.files()
    if output:
        note_output(home, folder)
        folder.mkdir(parents=True, exist_ok=True)
    with open_session(home, Options({}, jobs, scheduler, False, progress or Progress())) as session:
        if front:
            names = latest_result(session.store).front
            if not names:
                raise UsageError("the last tune has no front; `looppunch report` says why")
            selections += [Selection(home, name) for name in names]
        survey = session.survey(for_profile=every)
        chosen = [selection.resolve(Sources(survey.catalog, survey.generated)) for selection in selections]
        if every:
            subject = Subject(session)
            for name in subject.candidates(subject.profile):
                if refusal := subject.refusal(name):
                    session.progress.say(f"Note: {name} is refused: {refusal}")
                else:
                    chosen += [[each] for each in singles_of(subject, name, paper=True)]
        return build_batch(session, chosen, folder)
