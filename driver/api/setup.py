"""`init`, `doctor` and `check`."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from looppunch.driver.api.arguments import PathLike, command
from looppunch.driver.config import merged
from looppunch.driver.errors import UsageError
from looppunch.driver.home import CONFIG_NAME, remembered_flags
from looppunch.driver.progress import Progress
from looppunch.driver.saved import save as identify
from looppunch.driver.session import Options, open_session
from looppunch.driver.setup import pinned, starter
from looppunch.driver.setup.check import Check, check_variant
from looppunch.driver.setup.doctor import Diagnosis, diagnose
from looppunch.driver.trees.selection import Selection
from looppunch.driver.trees.sources import Sources

__all__ = ["Check", "Diagnosis", "Starter", "check", "doctor", "init"]


@dataclass(frozen=True)
class Starter:
    """`config` is what the file sets, and `todo` what must be filled in before it works."""

    path: Path
    system: str
    programs: list[str]
    config: dict[str, Any]
    todo: list[str]
    notes: list[str]

    def to_json(self) -> str:
        return json.dumps({"schema": 1} | asdict(self) | {"path": str(self.path)})


@command
def init(
    *, build: str | None = None, force: bool = False, root: PathLike = ".", progress: Progress | None = None
) -> Starter:
    """Builds and runs the project in a copy, and writes looppunch.toml from what it sees."""
    home = Path(root).resolve()
    path = home / CONFIG_NAME
    if path.exists() and not force:
        raise UsageError(f"{CONFIG_NAME} exists. `looppunch doctor` checks it, and `init --force` replaces it")
    found = starter.draft(home, build, progress or Progress())
    path.write_bytes(starter.render(found).encode(errors="replace"))
    return Starter(path, found.system, found.programs, found.settings, found.left, found.notes)


@command
def doctor(*, root: PathLike = ".", progress: Progress | None = None) -> Diagnosis:
    """Checks the tools, the config, the build, the run and the output. Failures are returned, not raised."""
    return diagnose(Path(root).resolve(), progress or Progress())


@command
def check(
    variant: str | None = None,
    *,
    loops: Sequence[str] = (),
    inputs: Sequence[str] = (),
    bound: float | None = None,
    save: PathLike | None = None,
    root: PathLike = ".",
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Check:
    """Measures `variant` (`"best"`, the default, an id or a saved file), or the SPECs in `loops`, again.

    `inputs` take the place of the config's. `bound` defaults to the one that the variant was tuned or saved for.
    `save` names a file to write the variant to, if it holds.
    """
    home, progress = Path(root).resolve(), progress or Progress()
    selection = Selection(home, variant or (None if loops else "best"), loops)
    known = pinned.find_variant(home, selection.variant) if selection.variant else None
    flags = {} if (home / CONFIG_NAME).exists() else (known and known.config) or remembered_flags(home)
    overrides = merged(flags, {"inputs": {"train": list(inputs), "test": []}} if inputs else {})
    if save:
        pinned.require_free(home / save)
    with open_session(home, Options(overrides, jobs, None, True, progress)) as session:
        survey, accuracy = session.survey(for_profile=True), session.config.accuracy
        if bound is None and known and known.metric not in (None, accuracy.metric):
            raise UsageError(
                f"{variant} was saved with a bound for {known.metric}, and the metric is now {accuracy.metric}. "
                "Give --bound, and --save to keep it"
            )
        if bound is None:
            bound = known.bound if known and known.bound is not None else accuracy.bound
        perforations = selection.resolve(Sources(survey.catalog, survey.generated))
        current = identify(survey.catalog, perforations, bound)
        checked = check_variant(session, known.id if known else current.id, perforations, bound)
    if not (save and checked.holds):
        return checked
    pinned.write(home, home / save, pinned.Pinned(**dict(current), metric=accuracy.metric, config=flags))
    return checked.model_copy(update={"saved": str(save)})
