"""Files kept by their content, and the digests that key everything else."""

import contextlib
import hashlib
import json
import os
import tempfile
from pathlib import Path


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def digest_of(*parts: object) -> str:
    """A digest of plain data. Anything that JSON cannot hold counts by its `str`."""
    return digest(json.dumps(parts, sort_keys=True, default=str).encode())


def write_whole(path: Path, data: bytes) -> None:
    """Writes `path` so that it is never seen half written."""
    handle, temporary = tempfile.mkstemp(dir=path.parent, prefix=".part-")
    try:
        with open(handle, "wb") as file:
            file.write(data)
        os.chmod(temporary, 0o644)
        os.replace(temporary, path)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        raise


class Blobs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def path(self, name: str) -> Path:
        return self.folder / name

    def __contains__(self, name: str) -> bool:
        return self.path(name).exists()

    def put(self, data: bytes) -> str:
        name = digest(data)
        if name not in self:
            write_whole(self.path(name), data)
        return name

    def refer(self, path: Path) -> str:
        """Stands for a file too large to copy or hash. Any write to it changes its ctime, and so its name here."""
        status = path.stat()
        name = digest_of(path.resolve(), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if not self.path(name).is_symlink():
            self.path(name).symlink_to(path.resolve())
        return name


def prune(cache: Path, size: int) -> None:
    """Drops the oldest files of a cache until it fits in `size` bytes."""
    files = [(path.lstat(), path) for path in cache.glob("*/*") if not path.is_dir()]
    excess = sum(status.st_size for status, _ in files) - size
    for status, path in sorted(files, key=lambda file: file[0].st_mtime):
        if excess <= 0:
            break
        path.unlink()
        excess -= status.st_size
