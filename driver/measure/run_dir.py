"""A private copy of the tree in which one program at a time runs on one input.

Before each run the copy is put back as the build left it and the outputs are deleted, so a run never sees another's
stray files, and an old output is never taken for a new one.
"""

import errno
import os
import shlex
import shutil
import stat
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from looppunch.driver.base import machine
from looppunch.driver.base.errors import OriginalError
from looppunch.driver.base.files import head, remove, tail
from looppunch.driver.base.runner import Finished, Limits
from looppunch.driver.build.build_dir import Built
from looppunch.driver.build.inputs import Input
from looppunch.driver.build.mirror import Mirror
from looppunch.driver.build.snapshot import into_copy
from looppunch.driver.build.workspace import Workspace
from looppunch.driver.model.config import PLACEHOLDER, Config
from looppunch.driver.model.verdict import Failure, FailureKind
from looppunch.driver.quality.output import Output

VERDICTS: dict[str | None, FailureKind] = {"time": "timeout", "output": "bad-output"}  # by the limit that was passed


@dataclass(frozen=True)
class Run:
    """`output` and `stderr` last until the next run in the same directory."""

    finished: Finished
    failure: Failure | None
    output: Output
    stderr: Path
    denied: str = ""  # a sentence on the writes that it was not allowed


def most_memory() -> int:
    """Return what any one run may have, unless the config says otherwise."""
    return machine.memory() * 3 // 4


def command_line(config: Config, given: Input, tree: str, outdir: str) -> tuple[list[str], str | None, dict[str, str]]:
    """Return the words, the stdin file and the variables of a run. Placeholders are filled after splitting.

    `tree` is the project's root, as an absolute path or from the run's folder.
    """
    values = {f"output{n + 1}": os.path.join(outdir, name) for n, name in enumerate(config.output)}
    values |= {"outdir": outdir or ".", "output": values.get("output1", "")}
    values["input"] = os.path.join(tree, given.path) if given.path else " ".join(given.args)
    options = config.values(given.choices)
    values |= options
    lists = {f"{{{name}}}": shlex.split(value) for name, value in options.items()}
    lists |= {} if given.path else {"{input}": list(given.args)}

    def fill(text: str) -> str:
        return PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), text)

    words = [each for word in config.words for each in lists.get(word, [fill(word)])]
    return words, config.stdin and fill(config.stdin), {name: fill(value) for name, value in config.env.items()}


def shell_line(config: Config, given: Input) -> str:
    """Return the run as a user would type it in the project's root."""
    is_in_root = config.from_root(".") == "."
    given = replace(given, path=given.name) if given.path else given  # one outside the tree has another path in copies
    words, stdin, env = command_line(config, given, "" if is_in_root else os.path.relpath(".", config.workdir), "")
    variables = [f"{name}={shlex.quote(value)}" for name, value in env.items()]
    line = " ".join([*variables, shlex.join(words), *(["<", shlex.quote(stdin)] if stdin else [])])
    return line if is_in_root else f"(cd {shlex.quote(os.path.join('.', config.workdir))} && {line})"


class RunDir:
    """After a failure, `file_limit` is asked how large a file the original needs on that input."""

    def __init__(self, workspace: Workspace, folder: Path, file_limit: Callable[[Input], int] = lambda _: 0) -> None:
        self._file_limit = file_limit
        self.tree = folder
        self.workdir = Path(os.path.normpath(folder / workspace.project.config.workdir))
        self.scratch = folder.with_suffix(".tmp")  # for tools; empty before each run
        self._outdir = folder.with_suffix(".out")
        self._mirror = Mirror(folder, workspace.project.snapshot.root, workspace.blobs)
        self._workspace = workspace
        self._project = workspace.project

    def restore(self, built: Built) -> None:
        """Make the copy hold the project as that build left it, without any output."""
        entries = {**self._project.snapshot.entries, **built.files}
        for name in self._project.config.output:
            entries.pop(self._project.config.from_root(name), None)
        self._mirror.sync(entries)

    def environment(self) -> dict[str, str]:
        return self._workspace.environment(self.tree)

    def run(
        self,
        built: Built,
        given: Input,
        limits: Limits,
        *,
        prefix: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
        counts_as: str = "runs",
        also_writes: Sequence[Path] = (),
    ) -> Run:
        """Run the config's command on one input, after the words of `prefix`."""
        config, root = self._project.config, self._project.snapshot.root
        self.restore(built)
        if not self.workdir.is_dir() or not self.workdir.resolve().is_relative_to(self.tree.resolve()):
            raise OriginalError(f"workdir: {config.workdir} is no folder of the project, nor one that the build makes")
        for folder in (self.scratch, self._outdir):
            remove(folder)
            folder.mkdir()
        for name in config.output:
            (self._outdir / name).parent.mkdir(parents=True, exist_ok=True)
            for path in self._named_after_input(name, given):
                if path != self.tree / str(given.path) and path.parent.resolve().is_relative_to(self.tree.resolve()):
                    remove(path)
        words, stdin, variables = command_line(config, given, str(self.tree), str(self._outdir))
        words = [into_copy(word, root, self.tree) for word in words]
        variables = {name: into_copy(value, root, self.tree) for name, value in variables.items()}
        if not os.path.dirname(words[0]) and os.access(self.workdir / words[0], os.X_OK):
            words[0] = "./" + words[0]
        stdout, stderr = self.scratch / "stdout", self.scratch / "stderr"
        environment = self.environment() | self._preloading(self.workdir / words[0]) | variables | dict(env or {})
        limits = self._workspace.confined(limits, self.tree, self.scratch, self._outdir, *also_writes)
        limits = limits if config.limits.memory else replace(limits, memory=min(limits.memory, most_memory()))
        finished = self._start([*prefix, *words], environment, stdin, stdout, stderr, limits)
        if finished.status and finished.stopped in (None, "output") and 0 < limits.output < self._file_limit(given):
            roomy = replace(limits, output=self._file_limit(given))
            return self.run(built, given, roomy, prefix=prefix, env=env, counts_as=counts_as, also_writes=also_writes)
        names = config.output or ("stdout",)
        files, source = tuple(self._find(name, given) for name in config.output) or (stdout,), self._unchanged(given)
        self._workspace.count(counts_as)
        failure, said = None, "" if finished.ok else tail(stderr, 1500)
        denied = self._workspace.denied(self.tree, self.scratch, said)
        if not finished.ok:
            self._workspace.out.require_space()
            verdict = VERDICTS.get(finished.stopped, "crash")
            failure = Failure(verdict, f"it {finished.describe()}{given.on}", f"{said}\n{denied}".strip())
        return Run(finished, failure, Output(files, names, stdout, source, stderr, given.args), stderr, denied)

    def capture(self, argv: Sequence[str], built: Built, limits: Limits) -> tuple[int, str, str]:
        """Return the status, stdout and stderr of one of the user's tools. It may write anywhere in the work folder."""
        self.restore(built)
        remove(self.scratch)
        self.scratch.mkdir()
        workspace, environment = self._workspace, self.environment() | self._workspace.intercepting(self.scratch)
        limits = workspace.confined(limits, workspace.out.work)
        status, stdout, stderr = workspace.runner.capture(argv, self.tree, environment, limits)
        return (
            status,
            stdout,
            f"{stderr}\n{workspace.denied(self.tree, self.scratch, stderr)}".strip() if status else stderr,
        )

    def _preloading(self, program: Path) -> dict[str, str]:
        """A program of another word size than ours would only complain of the library."""
        start = head(program, 5)
        is_foreign = start.startswith(b"\x7fELF") and start != head(Path(sys.executable), 5)
        return {"TMPDIR": str(self.scratch)} if is_foreign else self._workspace.intercepting(self.scratch)

    def written(self) -> dict[str, Path]:
        """Return each file that the last run made or changed, by its path from the root or from {outdir}."""
        private = {str(path.relative_to(self._outdir)): path for path in self._outdir.rglob("*") if path.is_file()}
        return {name: self.tree / name for name in self._mirror.changed_files()} | private

    def largest_written(self) -> int:
        """Return the size of the largest file that the last run wrote."""
        return max((path.lstat().st_size for path in (*self.written().values(), *self.scratch.rglob("*"))), default=0)

    def _unchanged(self, given: Input) -> Path | None:
        """Return the input's file as the run got it, also where the run has rewritten it."""
        entry = self._project.snapshot.entries.get(given.path or "")
        if given.path and entry and entry.kind == "file" and not self._mirror.holds(given.path):
            return Path(
                shutil.copyfile(
                    self._workspace.blobs.path(entry.content), self.scratch / f"input{Path(given.path).suffix}"
                )
            )
        return self.tree / given.path if given.path else None

    def _named_after_input(self, name: str, given: Input) -> list[Path]:
        """Return the places of an output that is named after the input: beside that, and in the run's folder."""
        path = self.tree / (given.path or "")
        values = {"input": path.name, "name": path.name, "stem": path.stem}
        filled = PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), name)
        return [path.parent / filled, self.workdir / filled] if given.path and filled != name else []

    def _find(self, name: str, given: Input) -> Path:
        """Return where an output is: where a placeholder sent it, where the program put it, or else in a stream."""
        if places := self._named_after_input(name, given):
            new = (
                path for path in places if path.exists() and not self._mirror.holds(os.path.relpath(path, self.tree))
            )
            return next(new, self._outdir / places[0].name)
        places = [self._outdir / name, self.workdir / name, *[self.scratch / name] * (name in ("stdout", "stderr"))]
        return next((path for path in places if path.exists()), places[0])

    def _start(
        self, argv: list[str], env: dict[str, str], stdin: str | None, stdout: Path, stderr: Path, limits: Limits
    ) -> Finished:
        source = self.workdir / stdin if stdin else None
        while True:
            try:
                return self._workspace.runner.run(
                    argv, cwd=self.workdir, env=env, stdin=source, stdout=stdout, stderr=stderr, limits=limits
                )
            except OSError as error:
                if error.errno in (errno.ENOSPC, errno.EDQUOT):
                    raise
                if error.errno != errno.ETXTBSY:  # a process that we forked while copying still has the file open
                    raise self._cannot_start(error) from None
                time.sleep(0.01)

    def _cannot_start(self, error: OSError) -> OriginalError:
        name = str(error.filename).removeprefix(f"{self.workdir}/")
        made = [
            os.path.join(".", os.path.relpath(self.tree / path, self.workdir))
            for path, status in self._mirror.scan()
            if stat.S_ISREG(status.st_mode) and status.st_mode & 0o100 and path not in self._project.snapshot.entries
        ]
        hint = f"the build makes {', '.join(made[:5])}" if made else "the build makes no executable"
        return OriginalError(f"the run cannot start: {name}: {error.strerror}. Check `run` and `stdin`; {hint}")
