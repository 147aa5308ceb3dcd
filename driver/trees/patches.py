"""Patches against the user's tree: writing one that applies there, and reading one that the user gives."""

import codecs
import email
import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from looppunch.driver.base.errors import UsageError
from looppunch.driver.base.progress import Progress
from looppunch.driver.trees.applied import Texts
from looppunch.driver.trees.git import answer, as_stored, attributes, git, has_other_line_ends
from looppunch.rewriter.emit.patch import unified_diff


def patch_for_tree(root: Path, old: Texts, new: Texts, progress: Progress, *, as_commit: bool = False) -> bytes:
    """Return the diff between two states of some files, with the names and the bytes that `git apply` looks for.

    A commit's diff is matched against git's index, and starts from the repository's top.
    """
    patches, prefix = [], answer(root, "rev-parse", "--show-prefix") if as_commit else ""
    for given in sorted(name for name in new if new[name] != old[name]):
        name = patchable_name(root, given)
        found, texts = attributes(root, name), (old[given], new[given])
        patch = unified_diff(*({prefix + name: text} for text in texts))
        converting = [key for key in ("working-tree-encoding", "ident") if key in found]
        if "filter" in found:  # which may be any program, and may store no text at all
            progress.warn(
                f"{name} has the git attribute filter, so `git apply` may refuse this patch; use `patch -p1`."
            )
        elif converting or (as_commit and has_other_line_ends(root, name)):
            on_disk, patch = patch, unified_diff(*({prefix + name: as_stored(root, name, text)} for text in texts))
            if patch != on_disk and not as_commit:
                progress.warn(
                    f"{name} has the git attribute {converting[0]}, so this patch is for the file as git stores it. "
                    "Apply it with `git apply`, and not with `patch`."
                )
        patches.append(patch)
    return b"".join(patches)


def patchable_name(root: Path, name: str) -> str:
    """Return the name by which a patch reaches a file, or raise UsageError if none does."""
    if own := _own_name(root, name):
        return own
    link = next(each for each in (Path(name), *Path(name).parents) if (root / each).is_symlink())
    raise UsageError(
        f"{link} is a link that leads out of the project, and no patch can change {name} through it. Run looppunch in "
        "a folder that holds the file itself. With a config, `looppunch generate` writes a tree that has a copy"
    )


def _own_name(root: Path, name: str) -> str | None:
    """Return a file's name without any link on the way, or None if it lies outside the project."""
    path = Path(os.path.realpath(root / name))
    return str(path.relative_to(root)) if path.is_relative_to(root) else None


@dataclass(frozen=True)
class PatchedFiles:
    """The files that a patch changes, without it and with it. None stands for no file."""

    without: dict[str, bytes | None]
    patched: dict[str, bytes | None]


def read_patch(root: Path, title: str, data: bytes, *, reverse: bool) -> PatchedFiles:
    """Apply a patch to copies of the files. With `reverse`, the tree holds it, and it is taken out of them."""
    data = _decoded(data)
    first, *_ = outcomes = _attempts(root, data, reverse=reverse)
    if not (files := next((each for each in outcomes if not isinstance(each, str)), None)):
        if any(not isinstance(each, str) for each in _attempts(root, data, reverse=not reverse)):
            state = "does not hold {}; leave out" if reverse else "holds {} already; add"
            raise UsageError(f"the tree {state.format(title)} --reverse")
        raise UsageError(f"{title} does not apply to {root}{' in reverse' * reverse}:\n{first}")
    now = {name: _content(root / name) for name in files}
    if not (changed := [name for name in files if files[name] != now[name]]):
        raise UsageError(f"{title} changes the text of no file")
    sides = [{_own_name(root, name) or name: side[name] for name in changed} for side in (now, files)]
    return PatchedFiles(*sides[:: -1 if reverse else 1])


def _decoded(data: bytes) -> bytes:
    """Undo what saving or mailing a patch does to it."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16", errors="replace").encode()
    data = data.removeprefix(codecs.BOM_UTF8)
    if data.startswith(b"From ") and isinstance(body := email.message_from_bytes(data).get_payload(decode=True), bytes):
        return body
    return data if data.endswith(b"\n") else data + b"\n"


def _attempts(root: Path, data: bytes, *, reverse: bool) -> list[dict[str, bytes | None] | str]:
    """Return git's complaint for each reading of a patch, up to the first that applies, and then that one's files.

    Its paths may start with a/, at the project, or at the repository's top. An editor may have changed its line ends,
    and whoever tidied it may have left its counts wrong.
    """
    depth, outcomes = answer(root, "rev-parse", "--show-prefix").count("/"), list[dict[str, bytes | None] | str]()
    texts, strips = dict.fromkeys([data, data.replace(b"\r\n", b"\n")]), dict.fromkeys([1, 0, 1 + depth])
    for recount, text, strip in product(([], ["--recount"]), texts, strips):
        for outcome in _applied(root, text, [f"-p{strip}", *recount, *["--reverse"] * reverse]):
            outcomes.append(outcome)
            if not isinstance(outcome, str):
                return outcomes
    return outcomes


def _applied(root: Path, patch: bytes, flags: list[str]) -> Iterator[dict[str, bytes | None] | str]:
    """Yield the outcome for the files as they are, and then for the files as git stores them."""
    with tempfile.TemporaryDirectory(prefix="looppunch-") as scratch:
        folder, apply = Path(scratch), ["-c", "core.autocrlf=false", "apply", "--whitespace=nowarn"]
        git(folder, "init", "--quiet", "--template=")
        ways = (flags, [flag for flag in flags if flag != "--reverse"] + ["--reverse"] * ("--reverse" not in flags))
        listed = b"".join(git(folder, *apply, *way, "--numstat", "-z", given=patch).stdout for way in ways)
        names = {os.fsdecode(record.split(b"\t", 2)[2]) for record in listed.split(b"\0") if record}
        if outside := [name for name in names if Path(name).is_absolute() or {"..", ".git"} & set(Path(name).parts)]:
            yield f"it changes {outside[0]}, which is no file of the project"
            return
        for name in names:
            if (text := _content(root / name)) is not None:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(text)
        for is_stored in (False, True):
            if is_stored:
                (folder / ".git/info").mkdir()
                (folder / ".git/info/attributes").write_bytes(os.fsencode("".join(_rule(root, name) for name in names)))
            if (done := git(folder, *apply, *flags, given=patch)).returncode:
                yield done.stderr.decode(errors="replace").strip()
            elif links := [name for name in names if (folder / name).is_symlink()]:
                raise UsageError(f"the patch makes {links[0]} a link, which cannot be measured. Make the link yourself")
            else:
                yield {name: _content(folder / name) for name in sorted(names)}


def _rule(root: Path, name: str) -> str:
    """Return the line of .gitattributes that a file has in the project, less any filter."""
    found = (
        key if value == "set" else f"{key}={value}" for key, value in attributes(root, name).items() if key != "filter"
    )
    return " ".join(["/" + name.replace(" ", "?"), *found]) + "\n"


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None
