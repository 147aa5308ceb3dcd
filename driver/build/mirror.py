"""A folder that is made to hold exactly a given table of entries, touching only what differs."""

import os
import shutil
import stat
import threading
from collections.abc import Callable, Iterable, Mapping
from operator import attrgetter
from pathlib import Path

from looppunch.driver.base.blobs import Blobs
from looppunch.driver.base.files import remove
from looppunch.driver.build.snapshot import Entry, moved_binary, relocated

Stamp = tuple[int, int, int]
READABLE_FOLDER = stat.S_IFDIR | stat.S_IRUSR | stat.S_IXUSR
_SCANNING = threading.Lock()  # threads that scan side by side swap the interpreter at each file, at twice the cost
stamp: Callable[[os.stat_result], Stamp] = attrgetter("st_ino", "st_size", "st_ctime_ns")


def write_entry(path: Path, entry: Entry, blobs: Blobs, root: Path, home: Path) -> None:
    """Put `entry` at `path`, in a copy of `root` that will live at `home`. Copies are always writable."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if entry.kind == "folder":
        path.mkdir(exist_ok=True)
    elif entry.kind == "link":
        path.symlink_to(entry.content)
    elif entry.kind == "large":
        path.symlink_to(blobs.path(entry.content))
    else:
        if entry.relocate:
            path.write_bytes(relocated(blobs.read(entry.content), root, home))
        elif entry.names_build_dir:
            path.write_bytes(moved_binary(blobs.read(entry.content), home))
        else:
            shutil.copyfile(blobs.path(entry.content), path)
        path.chmod(entry.mode | stat.S_IRUSR | stat.S_IWUSR)
        if entry.mtime:
            os.utime(path, ns=(entry.mtime, entry.mtime))


class Mirror:
    def __init__(self, folder: Path, root: Path, blobs: Blobs) -> None:
        self.folder = folder
        self._root = root
        self._blobs = blobs
        self._written: dict[str, tuple[Entry, Stamp]] = {}
        self._scanned: list[tuple[str, os.stat_result]] | None = None

    def scan(self) -> list[tuple[str, os.stat_result]]:
        """Return everything in the folder, parents first. A folder that may not be read is not entered."""
        found, prefixes = [], [""]
        with _SCANNING:
            for prefix in prefixes:
                folder = os.open(f"{self.folder}/{prefix}", os.O_RDONLY | os.O_DIRECTORY)
                try:
                    items = [(prefix + item.name, item.stat(follow_symlinks=False)) for item in os.scandir(folder)]
                finally:
                    os.close(folder)
                prefixes += [f"{name}/" for name, status in items if status.st_mode & 0o170500 == READABLE_FOLDER]
                found += items
        return found

    def untouched(self, name: str, status: os.stat_result) -> Entry | None:
        """Return the entry that we wrote at `name`, if nothing has changed it since."""
        entry, written = self._written.get(name, (None, None))
        return entry if written == stamp(status) else None

    def changed_files(self) -> list[str]:
        """Return the files that others have written. If there are none, none may write here before the next `sync`."""
        found = self.scan()
        changed = [name for name, status in found if stat.S_ISREG(status.st_mode) and not self.untouched(name, status)]
        self._scanned = None if changed else found
        return changed

    def holds(self, name: str) -> bool:
        """Return whether `name` is still as we wrote it."""
        path = self.folder / name
        return os.path.lexists(path) and self.untouched(name, path.lstat()) is not None

    def forget(self, names: Iterable[str]) -> None:
        """Count these files as written by another."""
        for name in names:
            self._written.pop(name, None)

    def put(self, name: str, entry: Entry) -> None:
        """Write nothing below a link that a build has put in a folder's place, as it may lead to the user's files."""
        path = self.folder / name
        if any(os.path.islink(f"{self.folder}/{above}") for above in Path(name).parents[:-1]):
            return
        if entry.kind != "folder":
            remove(path)
        write_entry(path, entry, self._blobs, self._root, self.folder)
        self._written[name] = entry, stamp(path.lstat())

    def sync(self, entries: Mapping[str, Entry]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        self.folder.chmod(0o755)
        found, self._scanned = self._scanned or self.scan(), None
        present, removed = set(), tuple[str, ...]()
        for name, status in found:
            if name.startswith(removed):
                continue
            wanted, is_folder = entries.get(name), stat.S_ISDIR(status.st_mode)
            is_wanted_folder = is_folder and wanted and wanted.kind == "folder" and status.st_mode & 0o700 == 0o700
            if is_wanted_folder or (not is_folder and self._written.get(name) == (wanted, stamp(status))):
                present.add(name)
            else:
                remove(self.folder / name)
                removed += (f"{name}/",) * is_folder
        for name, entry in entries.items():
            if name not in present:
                self.put(name, entry)
