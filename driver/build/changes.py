"""Records the files that a tune was built from, and tells later whether they have changed."""

import json
import re
from collections.abc import Collection
from pathlib import Path

from looppunch.driver.base.blobs import digest
from looppunch.driver.build.project import Project
from looppunch.driver.build.snapshot import exact_text

BUILD_FILE = re.compile(
    r"(^|/)((GNU)?[Mm]akefile(\.\w+)?|CMakeLists\.txt|meson\.build|configure(\.ac)?)$|\.(mk|cmake)$"
)


def record_sources(project: Project, read: Collection[str]) -> bytes:
    """Return the digests of the files that the compiler `read`, of the build's own files, and of scripts it names."""
    named = {
        word.removeprefix("./") for word in re.findall(r"[\w./+-]+", f"{project.config.build} {project.config.run}")
    }
    files = {name: entry.content for name, entry in project.snapshot.entries.items() if entry.kind == "file"}
    chosen = (name for name in files if name in read or name in named or BUILD_FILE.search(name))
    return json.dumps({name: files[name] for name in chosen}).encode()


def changed_sources(root: Path, record: bytes) -> list[str]:
    """Return the recorded files that differ now, apart from looppunch's own edits."""

    def has_changed(name: str, recorded: str) -> bool:
        data = (root / name).read_bytes() if (root / name).is_file() else None
        return data is None or (digest(data) != recorded and digest(exact_text(name, data)) != recorded)

    return [name for name, recorded in json.loads(record).items() if has_changed(name, recorded)]
