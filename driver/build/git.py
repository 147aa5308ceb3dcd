"""A private git repository for copies of the tree, so that a build can ask git for its version or its files."""

import os
import shutil
import subprocess
from pathlib import Path


def add_repository(root: Path, copy: Path) -> None:
    """Give `copy` a .git with the project's history and files, if git tracks any. The project's own is only read.

    Every file counts as unchanged there, so the original and its variants get the same version stamp.
    """
    try:
        records = _git(root, "ls-files", "--stage", "-z").split(b"\0")
        files = [record for record in records if record and not record.startswith(b"160000")]  # no submodules
        if files:
            source = os.fsdecode(_git(root, "rev-parse", "--absolute-git-dir").removesuffix(b"\n"))
            _git(copy, "clone", "--quiet", "--shared", "--mirror", "--template=", source, ".git")
            _git(copy, "--git-dir=.git", "config", "core.bare", "false")
            _git(copy, "--git-dir=.git", "config", "--remove-section", "remote.origin")
            _git(copy, "--git-dir=.git", "update-index", "-z", "--index-info", given=files)
            names = [record.partition(b"\t")[2] for record in files]
            _git(copy, "--git-dir=.git", "update-index", "-z", "--assume-unchanged", "--stdin", given=names)
    except (OSError, subprocess.CalledProcessError):
        shutil.rmtree(copy / ".git", ignore_errors=True)


def _git(folder: Path, *arguments: str, given: list[bytes] | None = None) -> bytes:
    """GIT_DIR and the like, which git sets for its hooks, would turn these commands on the project's own repository."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    text = b"".join(record + b"\0" for record in given or ())
    return subprocess.run(["git", *arguments], cwd=folder, env=env, input=text, capture_output=True, check=True).stdout
