"""A private copy of the tree in which one program at a time runs on one input.

Before each run the copy is put back as the build left it and the outputs are deleted, so a run never sees another's
stray files, and an old output is never taken for a new one.
"""

import errno
import os
import shlex
import stat
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from looppunch.driver.accuracy.output import Output
from looppunch.driver.building.blobs import Blobs
from looppunch.driver.building.interceptor import Interceptor
from looppunch.driver.building.mirror import Mirror, remove
from looppunch.driver.building.snapshot import Entry, into_copy, relocated
from looppunch.driver.config import PLACEHOLDER, Config
from looppunch.driver.errors import OriginalError
from looppunch.driver.processes.runner import Finished, Limits, Runner, tail
from looppunch.driver.project import Input, Project


@dataclass(frozen=True)
class Ran:
    """`output` lasts until the desk's next run."""

    finished: Finished
    output: Output
    stderr: Path

    def complaint(self) -> str:
        return tail(self.stderr, 1500) if self.stderr.is_file() else ""


def command_line(config: Config, given: Input, tree: str, outdir: str) -> tuple[list[str], str | None, dict[str, str]]:
    """The words, the stdin file and the variables of a run. Placeholders are filled after splitting into words."""
    values = {f"output{n + 1}": os.path.join(outdir, name) for n, name in enumerate(config.output)}
    values |= {"outdir": outdir or ".", "output": values.get("output1", "")}
    values["input"] = os.path.join(tree, given.path) if given.path else " ".join(given.args)

    def fill(text: str) -> str:
        return PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), text)

    words: list[str] = []
    for word in config.words:
        words += given.args if word == "{input}" and not given.path else [fill(word)]
    stdin = os.path.join(tree, fill(config.stdin).removeprefix(tree + "/")) if config.stdin else None
    return words, stdin, {name: fill(value) for name, value in config.env.items()}


def shell_line(config: Config, given: Input) -> str:
    """The run as a user would type it in the project's root."""
    words, stdin, env = command_line(config, given, "", "")
    variables = [f"{name}={shlex.quote(value)}" for name, value in env.items()]
    return " ".join([*variables, shlex.join(words), *(["<", shlex.quote(stdin)] if stdin else [])])


class Desk:
    def __init__(self, folder: Path, project: Project, blobs: Blobs, runner: Runner, interceptor: Interceptor) -> None:
        self.tree = folder
        self.scratch = folder.with_suffix(".tmp")  # for tools; empty before each run
        self._outdir = folder.with_suffix(".out")
        self._mirror = Mirror(self.tree, project.snapshot.root, blobs)
        self._project = project
        self._runner = runner
        self._interceptor = interceptor

    def lay(self, built: Mapping[str, Entry]) -> None:
        entries = {**self._project.snapshot.entries, **built}
        for name in self._project.config.output:
            entries.pop(os.path.normpath(name), None)
        self._mirror.sync(entries)

    def environment(self) -> dict[str, str]:
        guard = self._interceptor.guarding() if self._project.snapshot.has_large_files else {}
        inherited = {
            k: self._moved(v) for k, v in self._project.environment().items() if not k.startswith("LOOPPUNCH_")
        }
        return inherited | guard | {"PWD": str(self.tree)}

    def run(
        self,
        built: Mapping[str, Entry],
        given: Input,
        limits: Limits,
        *,
        prefix: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
    ) -> Ran:
        config, root = self._project.config, self._project.snapshot.root
        self.lay(built)
        for folder in (self.scratch, self._outdir):
            remove(folder)
            folder.mkdir()
        for name in config.output:
            (self._outdir / name).parent.mkdir(parents=True, exist_ok=True)
        words, stdin, variables = command_line(config, given, str(self.tree), str(self._outdir))
        words, variables = list(map(self._moved, words)), {k: self._moved(v) for k, v in variables.items()}
        if not os.path.dirname(words[0]) and os.access(self.tree / words[0], os.X_OK):
            words[0] = "./" + words[0]
        if not Path(words[0]).is_relative_to(self.tree):
            words[0] = os.fsdecode(relocated(os.fsencode(words[0]), root, self.tree))
        stdout, stderr = self.scratch / "stdout", self.scratch / "stderr"
        environment = self.environment() | {"TMPDIR": str(self.scratch)} | variables | dict(env or {})
        finished = self._start([*prefix, *words], environment, stdin, stdout, stderr, limits)
        files = tuple(self._find(name) for name in config.output) or (stdout,)
        source = self.tree / given.path if given.path else None
        return Ran(finished, Output(files, config.output or ("stdout",), stdout, source), stderr)

    def largest_written(self) -> int:
        """The size of the largest file that the last run wrote."""
        sizes = [
            s.st_size for n, s in self._mirror.scan() if stat.S_ISREG(s.st_mode) and not self._mirror.untouched(n, s)
        ]
        sizes += [path.lstat().st_size for folder in (self.scratch, self._outdir) for path in folder.rglob("*")]
        return max(sizes, default=0)

    def _moved(self, value: str) -> str:
        return into_copy(value, self._project.snapshot.root, self.tree)

    def _find(self, name: str) -> Path:
        """An output is where a placeholder sent it, or else where the program itself puts it."""
        return (
            self.tree / name
            if (self.tree / name).exists() and not (self._outdir / name).exists()
            else self._outdir / name
        )

    def _start(
        self, argv: list[str], env: dict[str, str], stdin: str | None, stdout: Path, stderr: Path, limits: Limits
    ) -> Finished:
        source = Path(stdin) if stdin else None
        while True:
            try:
                return self._runner.run(
                    argv, cwd=self.tree, env=env, stdin=source, stdout=stdout, stderr=stderr, limits=limits
                )
            except OSError as error:
                if error.errno in (errno.ENOSPC, errno.EDQUOT):
                    raise
                if error.errno != errno.ETXTBSY:  # a process that we forked while copying still has the file open
                    raise self._cannot_start(error) from None
                time.sleep(0.01)

    def _cannot_start(self, error: OSError) -> OriginalError:
        name = str(error.filename).removeprefix(f"{self.tree}/")
        made = [
            "./" + path
            for path, status in self._mirror.scan()
            if stat.S_ISREG(status.st_mode) and status.st_mode & 0o100 and path not in self._project.snapshot.entries
        ]
        hint = f"the build makes {', '.join(made[:5])}" if made else "the build makes no executable"
        return OriginalError(f"the run cannot start: {name}: {error.strerror}. Check `run` and `stdin`; {hint}")
