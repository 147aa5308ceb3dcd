"""Files kept by their content, and the digests that key everything else."""

import hashlib
import json
from pathlib import Path

from looppunch.driver.base.files import write_whole


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def digest_of(*parts: object) -> str:
    """Return a digest of plain data. Anything that JSON cannot hold counts by its `str`."""
    return digest(json.dumps(parts, sort_keys=True, default=str).encode())


class Blobs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def path(self, name: str) -> Path:
        return self.folder / name

    def __contains__(self, name: str) -> bool:
        return self.path(name).exists()

    def read(self, name: str) -> bytes:
        return self.path(name).read_bytes()

    def put(self, data: bytes) -> str:
        name = digest(data)
        if name not in self:
            write_whole(self.path(name), data)
        return name

    def refer(self, path: Path) -> str:
        """Link to a file that is too large to copy or hash, and return a name that changes when the file does."""
        status = path.stat()
        name = digest_of(path.resolve(), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if not self.path(name).is_symlink():
            self.path(name).symlink_to(path.resolve())
        return name


def prune(cache: Path, size: int) -> None:
    """Drop the oldest files of a cache until it fits in `size` bytes."""
    files = [(path.lstat(), path) for path in cache.glob("*/*") if not path.is_dir()]
    excess = sum(status.st_size for status, _ in files) - size
    for status, path in sorted(files, key=lambda file: file[0].st_mtime):
        if excess <= 0:
            break
        path.unlink()
        excess -= status.st_size
