"""The user's tree at one moment, as a table of paths and content digests.

Copies are made from the snapshot and never from the tree, so an edit made during a search cannot mix into its
results. The table also undoes what makes a plain copy build the wrong thing: old objects are dropped, other
binaries are made to look old, and files that name the tree's absolute path are marked for relocation.
"""

import os
import re
import stat
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from pathspec import GitIgnoreSpec

from looppunch.driver.base.blobs import Blobs, digest_of
from looppunch.driver.base.files import OUT_NAME, head
from looppunch.driver.build.wrapper.arguments import HEADERS, LANGUAGES, UNITS
from looppunch.rewriter.applied import without_edits
from looppunch.rewriter.errors import Refused

UNFINISHED = ".looppunch-part-"  # starts the name of a tree being generated, which a SIGKILL leaves behind
NEVER_COPIED = {OUT_NAME, ".git", ".hg", ".svn", "__pycache__"}
SOURCE_SUFFIXES = {*LANGUAGES, *HEADERS, ".inc", ".inl", ".def", ".s", ".asm"}
BY_PRODUCTS = {".gcda", ".gcno", ".gch", ".pch", ".swp"}
BUILD_DIRS, RUN_DIRS, JUDGE_DIRS = "build", "trial", "judge"  # in the work folder; the names must be equally long
COPY_BUDGET = 64 << 20
ALWAYS_COPIED = 64 << 10
LONG_AGO = 86_400 * 10**9
PATH_START = re.compile(rb"(?<![\w./])|(?<=-[IL])|(?<=-isystem)")
PATH_IN_VALUE = re.compile(r"(?<![^:=])/[^:]*")


@dataclass(frozen=True)
class Entry:
    """`content` is a blob's name, or a link's target. A `large` file is linked into copies, not copied."""

    kind: Literal["file", "large", "folder", "link"]
    content: str = ""
    mode: int = 0o644
    mtime: int = 0
    relocate: bool = False  # text that holds the project's path
    names_build_dir: bool = False  # a binary that holds a build directory's path


@dataclass(frozen=True)
class Snapshot:
    root: Path
    entries: Mapping[str, Entry]
    patched: tuple[str, ...] = ()  # the files that were taken without the edits that they hold

    def digest_without(self, data: Collection[str]) -> str:
        """Return a digest that leaves out these files and folders, but for any source among them."""
        folders = tuple(f"{name}/" for name in data)
        kept = (
            (name, entry.kind, entry.content, entry.mode & 0o100)
            for name, entry in self.entries.items()
            if not f"{name}/".startswith(folders) or Path(name).suffix in SOURCE_SUFFIXES
        )
        return digest_of(sorted(kept))

    def with_files(self, files: Iterable[tuple[str, str]]) -> "Snapshot":
        """Return it with these blobs as its files of those names. No blob, "", deletes the file."""
        entries = dict(self.entries)
        for name, blob in files:
            old = entries.pop(name, Entry("file"))
            if blob:
                entries |= {str(folder): Entry("folder") for folder in Path(name).parents[:-1]}
                entries[name] = replace(old, kind="file", content=blob, mtime=0)
        return replace(self, entries=dict(sorted(entries.items())))

    @cached_property
    def blobs(self) -> frozenset[str]:
        return frozenset(entry.content for entry in self.entries.values() if entry.kind in ("file", "large"))


def is_binary_product(data: bytes) -> bool:
    return data.startswith((b"\x7fELF", b"!<arch>", b"!<thin>"))


def relocated(data: bytes, old: Path, new: Path) -> bytes:
    """Return `data` with the folder `old` renamed to `new`, as shells, make and ninja spell it."""
    spellings = {
        os.fsencode(old).replace(b" ", space): os.fsencode(new).replace(b" ", space) for space in (b"\\ ", b"$ ", b" ")
    }
    pattern = rb"(?:%s)(?![\w.+~\x80-\xff-])" % b"|".join(map(re.escape, spellings))
    return re.sub(pattern, lambda path: spellings[path[0]] if PATH_START.match(data, path.start()) else path[0], data)


def build_dirs_in(work: Path) -> re.Pattern[bytes]:
    """Return a pattern for the path of any build directory in the work folder."""
    return re.compile(re.escape(os.fsencode(work / BUILD_DIRS)) + rb"/[a-z]{3}")


def moved_binary(data: bytes, copy: Path) -> bytes:
    """Point a binary's run paths, and any other path that its build put in it, at the copy in which it will run.

    The paths of all copies have one length, so nothing in the binary moves.
    """
    return build_dirs_in(copy.parents[1]).sub(lambda _: os.fsencode(copy), data)


def into_copy(value: str, root: Path, copy: Path) -> str:
    """Redirect the paths in a variable or an argument from the project to its copy, where that has them too."""

    def moved(found: re.Match[str]) -> str:
        before, _, name = f"{os.path.realpath(found[0])}/".partition(os.path.join(root, ""))
        return str(copy / name) if not before and os.path.exists(copy / name) else found[0]

    return PATH_IN_VALUE.sub(moved, value)


def names_project(value: str, root: Path) -> bool:
    """Return whether `into_copy` may find anything to redirect."""
    return any(Path(os.path.realpath(path)).is_relative_to(root) for path in PATH_IN_VALUE.findall(value))


def file_entry(data: bytes, name: str, status: os.stat_result, blobs: Blobs, here: Path, root: Path) -> Entry:
    """Return the entry for a file found under `here`, which is the project's `root` or a copy of it."""
    is_text = b"\0" not in data[:8192] and Path(name).suffix not in SOURCE_SUFFIXES
    relocate = is_text and relocated(data, here, here / "_") != data
    if relocate and here != root:
        data = relocated(data, here, root)
    mtime = LONG_AGO if is_binary_product(data) else min(status.st_mtime_ns, time.time_ns())
    names_build_dir = not is_text and here != root and bool(build_dirs_in(here.parents[1]).search(data))
    return Entry("file", blobs.put(data), stat.S_IMODE(status.st_mode), mtime, relocate, names_build_dir)


def take_snapshot(
    root: Path,
    blobs: Blobs,
    *,
    ignore: Sequence[str] = (),
    leave_out: Collection[str] = (),
    program: str = "",
    extra: Mapping[str, Path] | None = None,
    copied: Sequence[str] = (),
) -> Snapshot:
    """Read the tree. `program` is the executable that the build makes; `extra` files are taken whatever else says.

    Files that match the patterns in `copied` are never linked, however large.
    """
    spec, never_linked = GitIgnoreSpec.from_lines(ignore), GitIgnoreSpec.from_lines(copied)
    found = list(_walk(root, root, "", spec, leave_out, {root}))
    for name, path in (extra or {}).items():
        if path.resolve() != root / name and path.resolve().is_relative_to(root) and name in dict(found):
            continue  # a link inside the tree, which the walk has kept
        found += _walk(root, path, name + "/", spec, (), {root}) if path.is_dir() else [(name, path)]
    entries = {name: item for name, item in found if isinstance(item, Entry)}
    files = {name: item for name, item in found if isinstance(item, Path)}
    links = tuple(name + "/" for name, entry in entries.items() if entry.kind == "link")
    stems = {Path(name).name.split(".")[0] for name in files if Path(name).suffix in SOURCE_SUFFIXES}
    statuses = {name: path.stat() for name, path in files.items() if not name.startswith(links)}
    size, patched = 0, []
    for name, status in sorted(statuses.items(), key=lambda item: (item[1].st_size, item[0])):
        path = files[name]
        is_old_object = path.suffix in (".o", ".lo") and re.split(r"[.]", path.name)[0] in stems
        if is_old_object or path.suffix in BY_PRODUCTS or not os.access(path, os.R_OK):
            continue
        is_product = is_binary_product(head(path, 8))
        if is_product and name == program:
            continue
        size += status.st_size
        is_large = size > COPY_BUDGET and status.st_size > ALWAYS_COPIED and path.suffix not in SOURCE_SUFFIXES
        if is_large and not is_product and not never_linked.match_file(name):
            entries[name] = Entry("large", blobs.refer(path), stat.S_IMODE(status.st_mode), status.st_mtime_ns)
        else:
            data = path.read_bytes()
            exact = data if name in (extra or {}) else exact_text(name, data)
            patched += [name] if exact != data else []
            entries[name] = file_entry(exact, name, status, blobs, root, root)
    return Snapshot(root, dict(sorted(entries.items())), tuple(patched))


def exact_text(name: str, data: bytes) -> bytes:
    """Return a file without looppunch's edits. One that must keep them is refused later, if the build compiles it."""
    try:
        return data if b"\0" in data else without_edits(name, data)
    except Refused:
        return data


def archives_holding(snapshot: Snapshot, blobs: Blobs, sources: Collection[str]) -> dict[str, list[str]]:
    """Return the static libraries that have a member named after one of the C `sources`, with those sources."""
    found = {}
    for name, entry in snapshot.entries.items():
        if name.endswith(".a") and entry.kind == "file":
            members = set(re.findall(rb"([\w+-]+)(?:\.[\w+]+)?\.o/", blobs.read(entry.content)))
            units = (each for each in sources if Path(each).suffix in UNITS)
            if held := [each for each in units if os.fsencode(Path(each).stem) in members]:
                found[name] = held
    return found


def _walk(
    root: Path, folder: Path, prefix: str, ignore: GitIgnoreSpec, leave_out: Collection[str], above: set[Path]
) -> Iterator[tuple[str, Entry | Path]]:
    """Yield all below `folder`. Links within the tree become relative, and those that leave it are followed."""
    if not os.access(folder, os.R_OK | os.X_OK):
        return
    for item in os.scandir(folder):
        name, path = prefix + item.name, Path(item.path)
        is_folder = os.path.isdir(path)
        is_ours = name in leave_out or item.name.startswith(UNFINISHED)
        if is_ours or item.name in NEVER_COPIED or ignore.match_file(name + "/" * is_folder):
            continue
        target = Path(os.path.realpath(path)) if item.is_symlink() or is_folder else path
        if item.is_symlink() and target.is_relative_to(root):
            yield name, Entry("link", os.path.relpath(target, (root / name).parent))
        elif is_folder:
            if not any(each.is_relative_to(target) for each in above) and not (path / "pyvenv.cfg").exists():
                yield name, Entry("folder")
                yield from _walk(root, path, name + "/", ignore, leave_out, above | {target})
        elif os.path.isfile(path):
            yield name, path
