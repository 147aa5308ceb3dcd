"""What git makes of the project's files. The user's repository is only read."""

import os
import subprocess
import tempfile
from pathlib import Path

from looppunch.driver.base.errors import MissingToolError

CONVERTING = ("working-tree-encoding", "ident", "filter", "text", "eol")  # see gitattributes(5)
_OF_ONE_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")  # git sets them for hooks


def git(folder: Path, *arguments: str, given: bytes = b"", **variables: str) -> subprocess.CompletedProcess[bytes]:
    env = {name: value for name, value in os.environ.items() if name not in _OF_ONE_REPOSITORY} | variables
    try:
        return subprocess.run(["git", *arguments], cwd=folder, env=env, input=given, capture_output=True, check=False)
    except FileNotFoundError:
        raise MissingToolError("git is not on PATH, and is needed to read a patch. Install it") from None


def answer(root: Path, *arguments: str) -> str:
    """Return what git prints; nothing if it is missing or fails, as it does outside a repository."""
    try:
        done = git(root, *arguments)
    except MissingToolError:
        return ""
    return "" if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")


def attributes(root: Path, name: str) -> dict[str, str]:
    """Return those of a file that make git store other bytes than the tree has."""
    fields = answer(root, "check-attr", "-z", *CONVERTING, "--", name).split("\0")
    return {
        key: value
        for key, value in zip(fields[1::3], fields[2::3], strict=True)
        if value not in ("unspecified", "unset")
    }


def has_other_line_ends(root: Path, name: str) -> bool:
    """Whether git stores with LF a file that the tree has with CRLF."""
    return answer(root, "--literal-pathspecs", "ls-files", "--eol", "--", name).split()[:2] == ["i/lf", "w/crlf"]


def as_stored(root: Path, name: str, text: bytes) -> bytes:
    """Return what git would store for a file with this text."""
    with tempfile.TemporaryDirectory(prefix="looppunch-") as objects:
        hashed = git(root, "hash-object", "-w", "--stdin", f"--path={name}", given=text, GIT_OBJECT_DIRECTORY=objects)
        read = git(root, "cat-file", "blob", hashed.stdout.decode().strip(), GIT_OBJECT_DIRECTORY=objects)
    return text if read.returncode else read.stdout
