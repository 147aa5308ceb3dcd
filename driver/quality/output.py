"""What one run wrote, and the exception for an output that cannot be measured."""

from dataclasses import dataclass
from pathlib import Path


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

    def file(self, name: str) -> Path:
        if name in self.names:
            return self.files[self.names.index(name)]
        if name == "stdout":
            return self.stdout
        if name == "stderr" and self.stderr:
            return self.stderr
        known = ", ".join(f'"{known}"' for known in dict.fromkeys((*self.names, "stdout", "stderr")))
        raise BadOutput(f'[accuracy] names the output "{name}", but the outputs are {known}; add it to `output`')
