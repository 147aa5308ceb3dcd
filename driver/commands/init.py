"""`init`: writes a commented config for a project that has none."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from looppunch.driver.base.errors import UsageError
from looppunch.driver.base.files import CONFIG_NAME, PathLike
from looppunch.driver.base.progress import Progress
from looppunch.driver.commands.arguments import command
from looppunch.driver.guess import starter


@dataclass(frozen=True)
class Starter:
    """`config` is what the file sets, `guesses` its keys that are guessed, and `todo` what the user must settle."""

    path: Path
    system: str
    programs: list[str]
    config: dict[str, Any]
    todo: list[str]
    notes: list[str]
    guesses: list[str]

    def to_json(self) -> str:
        return json.dumps({"schema": 1} | asdict(self) | {"path": str(self.path)})


@command
def init(
    words: Sequence[str] = (),
    *,
    build: str | None = None,
    force: bool = False,
    root: PathLike = ".",
    progress: Progress | None = None,
) -> Starter:
    """Build and run the project in a copy, and write looppunch.toml from what is seen. `words` are its command line."""
    home = Path(root).resolve()
    path = home / CONFIG_NAME
    if path.exists() and not force:
        raise UsageError(f"{CONFIG_NAME} exists. `looppunch doctor` checks it, and `init --force` replaces it")
    found = starter.draft(home, build, [words] if isinstance(words, str) else words, progress or Progress())
    path.write_bytes(starter.render(found).encode(errors="replace"))
    notes = [*found.notes, *[f"These are guesses, and marked so: {', '.join(found.guesses)}."] * bool(found.guesses)]
    return Starter(path, found.system, found.programs, found.settings, found.left, notes, found.guesses)
