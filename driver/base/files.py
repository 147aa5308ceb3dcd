"""Writing and removing files safely."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from looppunch.driver.base.errors import UsageError

CONFIG_NAME, OUT_NAME = "looppunch.toml", "looppunch.out"

PathLike = str | os.PathLike[str]


def write_whole(path: Path, data: bytes) -> None:
    """Write `path` so that it is never seen half written."""
    handle, temporary = tempfile.mkstemp(dir=path.parent, prefix=".part-")
    try:
        with open(handle, "wb") as file:
            file.write(data)
        os.chmod(temporary, 0o644)
        os.replace(temporary, path)
    finally:
        Path(temporary).unlink(missing_ok=True)


def remove(path: Path) -> None:
    """Remove whatever is at `path`, also where a program has taken the permissions away."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    path.chmod(0o700)
    for child in path.iterdir():
        remove(child)
    path.rmdir()


def head(path: Path, size: int = 4096) -> bytes:
    """Return the start of a file, or nothing if there is no such file."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(size)


def tail(path: Path, size: int = 4000) -> str:
    """Return the end of a log, or nothing if there is no such file."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - size))
        return file.read().decode(errors="replace").strip()


def stamps(paths: Iterable[str]) -> dict[str, tuple[int, int]]:
    """Return the size and modification time of each file that exists."""
    statuses = {path: os.stat(path) for path in paths if os.path.isfile(path)}
    return {path: (status.st_size, status.st_mtime_ns) for path, status in statuses.items()}


def project_path(root: Path, name: PathLike) -> str:
    """Return the catalog's name for a file or folder that the user named."""
    path = root / name
    if not path.exists():
        raise UsageError(f"{name}: there is no such file in {root}")
    for spelling in (path.resolve(), Path(os.path.normpath(path))):
        if spelling.is_relative_to(root):
            return spelling.relative_to(root).as_posix()
    raise UsageError(f"{name} is outside the project. Run looppunch in a folder that holds it, or copy it here")
