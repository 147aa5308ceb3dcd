"""`profile`: lists the hot loops."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from looppunch.driver.base.files import PathLike
from looppunch.driver.base.progress import Progress
from looppunch.driver.commands.arguments import command
from looppunch.driver.execute.session import Options, open_session
from looppunch.driver.model.result import Candidate
from looppunch.driver.profile.model import Gap
from looppunch.driver.tune.original import Original
from looppunch.driver.tune.summary import candidate_entry
from looppunch.driver.tune.targets import Profiler, Targets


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
    with open_session(root, Options(config or {}, jobs, None, fresh, progress)) as session:
        original = Original(session)
        found = (targets := Targets(original)).profile_by(profiler)
        outcomes = {n: f"refused: {why}" if (why := original.refusal(n)) else "" for n in targets.candidates(found)}
        candidates = [candidate_entry(original, name, found.loops[name], text) for name, text in outcomes.items()]
        return Hotspots(profiler, round(found.instructions), candidates, original.warnings, found.gaps)
