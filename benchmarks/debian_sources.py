"""Fetches Debian source packages from the mirrors that this machine uses, and changes nothing of apt's own state."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from programs.prepare import Missing


def fetch_source(package: str, dest: Path) -> str:
    """Unpack the package, with Debian's patches applied, as the new folder `dest`. Return its version."""
    with tempfile.TemporaryDirectory(prefix="looppunch-apt-") as scratch:
        state, download = Path(scratch), Path(scratch, "download")
        for folder in (state / "lists/partial", state / "parts", download):
            folder.mkdir(parents=True)
        (state / "sources.list").write_text(_source_list())
        places = {
            "Dir::Etc::SourceList": state / "sources.list",
            "Dir::Etc::SourceParts": state / "parts",
            "Dir::State::Lists": state / "lists",
            "Dir::Cache": state,
        }
        apt = ["apt-get", *(f"--option={name}={path}" for name, path in places.items())]
        _output([*apt, "update"], download)
        _output([*apt, "source", "--only-source", package], download)
        shutil.move(next(path for path in download.iterdir() if path.is_dir()), dest)
        return next(download.glob("*.dsc")).stem.partition("_")[2]


def _source_list() -> str:
    """A `deb-src` line for each of Debian's own archives that apt knows."""
    for tool in ("apt-get", "dpkg-source"):
        if not shutil.which(tool):
            raise Missing(f"{tool} is missing; the sources are fetched on Debian, with its package dpkg-dev")
    line = "deb-src $(REPO_URI) $(RELEASE) main"
    listed = _output(["apt-get", "indextargets", "--format", line, "Origin: Debian", "Component: main"], Path.cwd())
    if not listed.strip():
        raise Missing("apt knows no Debian archive; on Debian, run: sudo apt-get update")
    return "".join(dict.fromkeys(listed.splitlines(keepends=True)))


def _output(command: list[str], folder: Path) -> str:
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout
