"""Records the files that a tune was built from and run on, and tells later whether they have changed."""

import json
import re
from collections.abc import Collection
from pathlib import Path

from looppunch.driver.base.blobs import digest, digest_of
from looppunch.driver.base.errors import UsageError
from looppunch.driver.base.files import CONFIG_NAME, head
from looppunch.driver.build.inputs import content_of
from looppunch.driver.build.project import Project
from looppunch.driver.build.snapshot import exact_text
from looppunch.driver.model.config import load_config

BUILD_FILE = re.compile(
    r"(^|/)((GNU)?[Mm]akefile(\.\w+)?|CMakeLists\.txt|meson\.build|configure(\.ac)?)$|\.(mk|cmake)$"
)


def record_sources(project: Project, read: Collection[str]) -> bytes:
    """Return the digests of the files that the compiler `read`, the build's own, those named, inputs and config."""
    config = project.config
    named = {word.removeprefix("./") for word in re.findall(r"[\w./+-]+", f"{config.build} {config.run}")}
    words = [config.stdin or "", *(word for each in project.inputs for word in each.args)]
    named |= {config.from_root(name) for word in words for name in (word, word.partition("=")[2]) if name}
    files = {name: entry.content for name, entry in project.snapshot.entries.items() if entry.kind == "file"}
    chosen = (name for name in files if name in read or name in named or BUILD_FILE.search(name))
    inputs = {each.name: each.content for each in project.inputs if each.path}
    program = {CONFIG_NAME: _original_in(project.snapshot.root)}
    return json.dumps({name: files[name] for name in chosen} | inputs | program).encode()


def _original_in(root: Path) -> str:
    """Return a digest of what the config's file says of how the original is built and run."""
    try:
        config = load_config(root)
    except UsageError:
        return ""
    return digest_of(config.build, config.words, config.stdin, config.workdir, config.env, config.values())


def changed_sources(root: Path, record: bytes) -> list[str]:
    """Return the recorded files that differ now, apart from looppunch's own edits."""

    def is_same(name: str, recorded: str) -> bool:
        if name == CONFIG_NAME:
            return _original_in(root) == recorded
        if not ((path := root / name).is_file() or path.is_dir()):
            return False
        return content_of(path) == recorded or (
            path.is_file() and b"\0" not in head(path) and digest(exact_text(name, path.read_bytes())) == recorded
        )

    return [name for name, recorded in json.loads(record).items() if not is_same(name, recorded)]
