"""What one run wrote, and the exception for an output that cannot be measured."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from looppunch.driver.base.blobs import file_digest


class BadOutput(Exception):
    """The output is missing, unreadable or invalid. The message is the reason."""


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

    def file(self, name: str) -> Path:
        if name in self.names:
            return self.files[self.names.index(name)]
        if name == "stdout":
            return self.stdout
        if name == "stderr" and self.stderr:
            return self.stderr
        known = ", ".join(f'"{known}"' for known in dict.fromkeys((*self.names, "stdout", "stderr")))
        raise BadOutput(f'[accuracy] names the output "{name}", but the outputs are {known}; add it to `output`')
