"""Where builds, runs and tests may write, and the words for a write that was denied."""

import os
from collections.abc import Sequence
from pathlib import Path

from looppunch.driver.base import landlock
from looppunch.driver.base.files import head
from looppunch.driver.base.words import first_few
from looppunch.driver.model.config import Config

SHARED_MEMORY = "/dev/shm"
MOST_NAMED = 3
UNCONFINED = (
    "This kernel cannot confine writes (that takes Landlock, of Linux 5.19 or later), so large files are copied and "
    "not linked, and a variant can still write to any absolute path that you can."
)


def may_link() -> bool:
    """Return whether a link to a user's file is safe from every kind of write."""
    return landlock.version() >= landlock.FIRST_WITH_TRUNCATE


def copied_patterns(config: Config) -> list[str]:
    """Return the entries of `writable` that name files of the project, which copies must therefore hold themselves."""
    return [name for name in config.tree.writable if not name.startswith(("/", "~"))]


def writable_paths(config: Config, root: Path, own: Sequence[Path]) -> tuple[str, ...] | None:
    """Return all that a command may write, given its own folders; None where the kernel cannot limit that."""
    allowed = [os.path.expanduser(name) for name in config.tree.writable if name.startswith(("/", "~"))]
    shared = [] if root.is_relative_to(SHARED_MEMORY) else [SHARED_MEMORY]
    return (*map(str, own), *allowed, *shared) if landlock.version() else None


def denied_writes(log: Path, said: str, root: Path, copy: Path) -> str:
    """Return a sentence on the writes that templates/driver/intercept.c logged as denied, or nothing.

    That library does not reach a static program, so what a failed command has `said` is read too.
    """
    logged = (Path(os.fsdecode(name)) for name in head(log, 1 << 16).split(b"\0")[:-1])
    paths = list(dict.fromkeys(path for path in logged if "__pycache__" not in path.parts))
    if not paths:
        lines = [line.strip() for line in said.splitlines() if "Permission denied" in line and landlock.version()]
        fix = "If that is a write outside its copy of the project, list the place under [tree] writable."
        return f"It says “{lines[0][:200]}”. {fix}" if lines else ""
    names, entries = zip(*(_remedy(path, root, copy) for path in paths), strict=True)
    listed = ", ".join(f'"{entry}"' for entry in dict.fromkeys(entries[:MOST_NAMED]))
    return (
        f"It was not allowed to write {first_few(names, MOST_NAMED)}, since every variant would do so too. "
        f"Have it write in its own folder, or allow that with writable = [{listed}] under [tree]."
    )


def _remedy(path: Path, root: Path, copy: Path) -> tuple[str, str]:
    """Return a denied path as the user knows it, and the entry of `writable` that allows it."""
    real = Path(os.path.realpath(path))
    if path.is_relative_to(copy) and real.is_relative_to(root):  # through the link to a large file
        return str(real.relative_to(root)), str(real.relative_to(root))
    return str(real), str(next(folder for folder in real.parents if folder.exists()))
