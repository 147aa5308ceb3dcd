"""Tries a command line in a copy of the tree, and sees which files it reads and writes."""

import glob
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from looppunch.driver.base.errors import OriginalError
from looppunch.driver.base.files import head
from looppunch.driver.base.runner import Limits
from looppunch.driver.build.inputs import Input, file_input
from looppunch.driver.build.snapshot import LONG_AGO, RUN_DIRS, Entry
from looppunch.driver.guess.accuracy import propose
from looppunch.driver.guess.builds import TrialBuild
from looppunch.driver.guess.systems import source_text
from looppunch.driver.measure.run_dir import Run, RunDir, most_memory, shell_line
from looppunch.driver.model.config import merged, validate
from looppunch.driver.quality.readers import reader_for

Settings = dict[str, Any]  # shaped like looppunch.toml

OTHER_INPUTS_SECONDS = 25
MOST_INPUTS = 200
LEAST_HELP_LINES, LEAST_HELP_WIDTH, LEAST_HELP_SHARE = 5, 12, 2 / 3
USAGE = re.compile(r"^.{0,40}\busage\b", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class TrialRun:
    """`left` says what the user must still settle. Where the run `works`, that is only a matter of quality."""

    settings: Settings
    works: bool
    left: list[str]
    notes: list[str] = field(default_factory=list)
    is_slow: bool = False
    on_accuracy: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Seen:
    """One run. Its files last until the next."""

    run: Run
    given: Input
    line: str  # as a user would type it
    tree: Path
    written: dict[str, Path]
    entries: Mapping[str, Entry]  # what the copy held before

    @property
    def has_result(self) -> bool:
        return self.run.finished.ok and all(map(head, self.run.output.files))

    @property
    def said(self) -> str:
        start = head(self.run.output.stdout) + head(self.run.stderr)
        return start.decode(errors="replace").replace(f"{self.tree}/", "")

    def has_read(self, name: str) -> bool:
        """Return whether the run has read a file, or taken it away. A copy's files start with an old access time."""
        path = self.tree / name
        return path.is_symlink() or not path.exists() or path.stat().st_atime_ns > self.entries[name].mtime


class Trials:
    """Runs what a trial build made, for at most `seconds` a time."""

    def __init__(self, build: TrialBuild, seconds: float) -> None:
        self.build, self.root = build, build.workspace.project.snapshot.root
        self.source = "".join(source_text(self.root / name) for name in build.sources)
        self._limits = Limits(seconds, memory=most_memory(), output=1 << 30)

    def observe(self, settings: Settings, given: Input, beside: Sequence[Input] = ()) -> Seen:
        """Run once, with the files of these inputs in the copy. Raise OriginalError if it cannot start."""
        config, workspace = (
            validate(settings | {"build": self.build.guess.command}, "the command"),
            self.build.workspace,
        )
        files = dict(self.build.built.files)
        for each in (given, *beside):
            if each.path and each.path not in workspace.project.snapshot.entries:
                files[each.path] = Entry(
                    "file", workspace.blobs.put((self.root / each.name).read_bytes()), mtime=LONG_AGO
                )
        run_dir = RunDir(workspace.with_config(config), workspace.out.work / RUN_DIRS / "try")
        run = run_dir.run(replace(self.build.built, files=files), given, self._limits)
        return Seen(
            run,
            given,
            shell_line(config, given),
            run_dir.tree,
            run_dir.written(),
            {**workspace.project.snapshot.entries, **files},
        )

    def attempt(self, settings: Settings, given: Input, *, is_guess: bool = False) -> TrialRun:
        """Run once, and return the settings with the `output` and the [accuracy] that they lack."""
        try:
            seen = self.observe(settings, given)
        except OriginalError as error:
            return TrialRun(settings, False, [str(error)])
        run = seen.run
        if run.finished.ok and "output" not in settings and (name := self._result_file(seen)):
            return self.attempt(settings | {"output": name}, given)
        if not seen.has_result or (is_guess and "output" not in settings and self._is_help(seen.said)):
            return self.failure(settings, seen)
        if settings.get("accuracy", {}).keys() - {"bound"}:
            return TrialRun(settings, True, [])
        found = propose(run.output.with_others(seen.written, seen.tree), "bound" in settings.get("accuracy", {}))
        table = {"accuracy": found.table} if found.table else {}
        return TrialRun(merged(table, settings), True, found.left, on_accuracy=found.notes)

    def failure(self, settings: Settings, seen: Seen) -> TrialRun:
        finished = seen.run.finished
        if finished.stopped == "time":
            slow = f"run: `{seen.line}` takes over {self._limits.seconds:g} s. Give it arguments that take 0.1 to 2 s."
            return TrialRun(settings, False, [slow], is_slow=True)
        how = "writes no result" if finished.ok else finished.describe()
        shown = "".join(f"\n    {each}" for each in seen.said.strip().splitlines()[:12])
        said = f"run: `{seen.line}` {how}{':' if shown else '.'}{shown}\n{seen.run.denied}"
        return TrialRun(settings, False, [said.strip()])

    def with_inputs(self, tried: TrialRun, names: Sequence[str]) -> TrialRun:
        """Give a run that works on the first of these files all of them, but for those on which it is seen to fail."""
        deadline, rejected = time.monotonic() + OTHER_INPUTS_SECONDS, []
        for name in names[1:MOST_INPUTS] if tried.works else ():
            if time.monotonic() < deadline and not self.observe(tried.settings, file_input(self.root, name)).has_result:
                rejected.append(name)
        kept = sorted(name for name in names[:MOST_INPUTS] if name not in rejected)
        notes = [f"These are left out of the inputs, since the run fails on them: {', '.join(rejected[:20])}."]
        settings = tried.settings | {"inputs": {"all": self._as_patterns(kept)}}
        return replace(tried, settings=settings, notes=tried.notes + notes * bool(rejected))

    def _as_patterns(self, names: Sequence[str]) -> list[str]:
        """Return one glob in place of the names, where it matches just those. A name that exists is never a glob."""
        first = Path(names[0])
        pattern = str(Path(glob.escape(str(first.parent)), "*" + glob.escape(first.suffix)))
        return [pattern] if len(names) > 1 and {*glob.glob(pattern, root_dir=self.root)} == {*names} else list(names)

    def _result_file(self, seen: Seen) -> str | None:
        """Return the `output` of a run whose result is not on stdout: the largest file that it wrote."""
        stdout, sizes = seen.run.output.stdout, {name: path.stat().st_size for name, path in seen.written.items()}
        if reader_for(stdout) or not any(sizes.values()):
            return None
        name, path = max(sizes, key=sizes.__getitem__), Path(seen.given.path or "")
        if not seen.given.path or (Path(name).name in self.source and name != seen.given.path):
            return name
        folder = "" if Path(name).parent in (path.parent, Path()) else f"{Path(name).parent}/"
        for part, placeholder in ((path.name, "{name}"), (path.stem, "{stem}")):
            pattern, count = re.subn(rf"(?<![^\W_]){re.escape(part)}(?![^\W_])", placeholder, Path(name).name, count=1)
            if count:
                return folder + pattern
        return name

    def _is_help(self, printed: str) -> bool:
        """Whether a run printed a usage message, or little but lines that stand word for word in its source."""
        lines = [line.strip() for line in printed.splitlines() if line.strip()]
        fixed = sum(len(line) >= LEAST_HELP_WIDTH and line in self.source for line in lines)
        return bool(USAGE.search(printed)) or fixed >= max(LEAST_HELP_LINES, LEAST_HELP_SHARE * len(lines))
