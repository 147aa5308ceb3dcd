"""Write a folder that the user named, replacing only what looppunch wrote there.

Each such folder holds a manifest with a digest of every file written. The new folder is made aside and renamed into
place, so it is whole or absent.
"""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from looppunch.driver.base.errors import UsageError
from looppunch.driver.base.files import remove
from looppunch.driver.build.snapshot import SOURCE_SUFFIXES, UNFINISHED

MANIFEST = ".looppunch-written.json"


def require_replaceable(folder: Path) -> set[str]:
    """Return the files in `folder` that looppunch wrote. Refuse if one has changed, or if the folder is not ours."""
    if not os.path.lexists(folder):
        return set()
    if folder.is_symlink() or not folder.is_dir():
        raise UsageError(f"{folder} is a file or a link. Name a new folder")
    if not any(folder.iterdir()):
        return set()
    try:
        digests = dict(json.loads((folder / MANIFEST).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        raise UsageError(
            f"{folder} has files that looppunch has no record of writing, and --force never replaces those. "
            "Name a new folder, or remove this one yourself"
        ) from None
    for name, digest in digests.items():
        if os.path.lexists(folder / name) and _digest(folder / name) != digest:
            raise UsageError(
                f"{folder / name} has been changed since looppunch wrote it. Name a new folder, or remove that file"
            )
    return {MANIFEST, *digests}


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """Yield an empty folder to fill, which then takes the place of `folder`. Files that the user added are kept.

    The yielded folder's parent is scratch space.
    """
    folder.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(dir=folder.parent, prefix=UNFINISHED))
    new, old = scratch / "new", scratch / "old"
    try:
        new.mkdir()
        yield new
        (new / MANIFEST).unlink(missing_ok=True)
        digests = {name: _digest(new / name) for name in _names(new) if not _is_folder(new / name)}
        (new / MANIFEST).write_text(json.dumps(digests, indent=0))
        ours = require_replaceable(folder)
        if _copy_added_files(folder, new, ours):
            # Objects built from the old sources are among them, and must look out of date.
            for name in digests:
                if Path(name).suffix in SOURCE_SUFFIXES:
                    os.utime(new / name, follow_symlinks=False)
        if folder.exists():
            folder.rename(old)
        new.rename(folder)
    finally:
        if old.exists() and not folder.exists():
            old.rename(folder)
        remove(scratch)


def _copy_added_files(folder: Path, new: Path, ours: set[str]) -> bool:
    """Return whether there were any."""
    added = [name for name in _names(folder) if name not in ours]
    added = [name for name in added if not (_is_folder(folder / name) and _is_folder(new / name))]
    for name in added:
        if os.path.lexists(new / name):
            raise UsageError(f"{folder / name} was not written by looppunch, and is in the way. Name a new folder")
        if _is_folder(folder / name):
            (new / name).mkdir((folder / name).stat().st_mode | 0o700)
        else:
            shutil.copy2(folder / name, new / name, follow_symlinks=False)
    return bool(added)


def _names(folder: Path) -> Iterator[str]:
    """Yield every path below `folder`, parents first. Unlike `rglob`, this fails on a folder that it cannot read."""
    for name in sorted(os.listdir(folder)) if folder.exists() else ():
        yield name
        if _is_folder(folder / name):
            yield from (f"{name}/{each}" for each in _names(folder / name))


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _digest(path: Path) -> str:
    if path.is_symlink():
        return f"link to {os.readlink(path)}"
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
