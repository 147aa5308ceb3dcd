"""What one run wrote, and the exception for an output that cannot be measured."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from looppunch.driver.base.blobs import file_digest

INPUT = "the input"  # stands for it where an output's name would


class BadOutput(Exception):
    """The output is missing, unreadable or invalid. The message is the reason."""


@contextmanager
def named(subject: str) -> Iterator[None]:
    """Put `subject` in front of a reader's message."""
    try:
        yield
    except BadOutput as error:
        raise BadOutput(f"{subject}{',' * str(error).startswith('line ')} {error}") from None
    except OSError as error:
        raise BadOutput(f"{subject} cannot be read: {error.strerror}") from None


@dataclass(frozen=True)
class Output:
    files: tuple[Path, ...]
    names: tuple[str, ...]  # as the config spells them, parallel to `files`
    stdout: Path
    input: Path | None
    stderr: Path | None = None
    arguments: tuple[str, ...] = ()  # the input, where it is words and not a file
    others: tuple[tuple[str, Path], ...] = ()  # the other files that it wrote, by name
    home: str = ""  # the folder that it ran in, which it may have printed
    input_path: str = ""  # where commands find the input among its neighbours
    _digests: dict[object, str] = field(default_factory=dict, compare=False, init=False)

    def digest(self, path: Path) -> str:
        key = path, path.stat().st_size, path.stat().st_mtime_ns
        return self._digests.get(key) or self._digests.setdefault(key, file_digest(path))

    def unplaced(self, text: str) -> str:
        """Return text that the run wrote, without the name of its folder, which differs from run to run."""
        return text.replace("/".join(Path(self.home).parts[-2:]), "")

    def with_others(self, written: Mapping[str, Path], home: Path) -> "Output":
        others = sorted((name, path) for name, path in written.items() if path not in self.files)
        return replace(self, others=tuple(others), home=str(home))

    def keep(self, folder: Path) -> "Output":
        """Copy the files into `folder`, and return the copy."""

        def kept(path: Path, part: object) -> Path:
            target = folder / str(part) / path.name
            target.parent.mkdir(parents=True, exist_ok=True)
            if path.is_symlink() and part == "input":
                target.symlink_to(path.resolve())
            elif path.exists():
                (shutil.copytree if path.is_dir() else shutil.copyfile)(path, target)
            return target

        return replace(
            self,
            files=tuple(kept(path, n) for n, path in enumerate(self.files)),
            others=tuple((name, kept(path, f"other-{n}")) for n, (name, path) in enumerate(self.others)),
            stdout=kept(self.stdout, "stdout"),
            stderr=self.stderr and kept(self.stderr, "stderr"),
            input=self.input and kept(self.input, "input"),
        )

    def written(self) -> dict[str, Path]:
        """Return every file and log by name."""
        logs = {"stdout": self.stdout} | ({"stderr": self.stderr} if self.stderr else {})
        return dict(self.others) | logs | dict(zip(self.names, self.files, strict=True))

    def file(self, name: str) -> Path:
        known = replace(self, others=()).written()
        if path := self.input if name == INPUT else known.get(name):
            return path
        if name == INPUT:
            raise BadOutput('`{input}` or against = "input" needs an input file; list the inputs under [inputs]')
        raise BadOutput(f'[accuracy] names the output "{name}", which is none of {list(known)}; add it to `output`')
