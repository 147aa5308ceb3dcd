"""The inputs that a config lists, and their split into training and test inputs."""

import glob
import math
import os
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from looppunch.driver.base.blobs import digest_of, file_digest
from looppunch.driver.base.errors import UsageError
from looppunch.driver.base.files import CONFIG_NAME, OUT_NAME
from looppunch.driver.model.config import Arguments, Choices, Inputs
from looppunch.driver.model.settings import SETTINGS

OUTSIDE = ".looppunch-inputs"


@dataclass(frozen=True)
class Input:
    """A file, at `path` inside every copy of the tree; or words; or neither, for a program that takes no input.

    `content` is a digest of the file or the words. `choices` are the options with which the program runs on it.
    """

    name: str
    path: str | None = None
    args: tuple[str, ...] = ()
    content: str = ""
    is_derived: bool = False
    choices: Choices = ()

    @property
    def on(self) -> str:
        """The words " on NAME" for a message, or nothing where the program takes no input."""
        return f" on {self.name}" if self.path or self.args else ""

    def under(self, choices: Choices) -> "Input":
        return replace(self, choices=choices)


def find_inputs(root: Path, listed: Inputs, workdir: str = ".") -> tuple[tuple[Input, ...], tuple[Input, ...]]:
    """Return the training inputs and the test inputs."""
    train, test, rest = (_matching(root, workdir, getattr(listed, key), key) for key in ("train", "test", "all"))
    if shared := [each.name for each in test if each in train]:
        raise UsageError(
            f"{CONFIG_NAME}: inputs.test: {shared[0]} is a training input too. "
            "A test input must be one that the search never sees; list it in one place"
        )
    rest = [each for each in rest if each not in train + test]
    seen, held = {each.content for each in train}, {each.content for each in test}
    contents = sorted({each.content for each in rest} - seen - held)
    held.update(contents[math.ceil(len(contents) / 2) :])
    train += [each for each in rest if each.content not in held]
    test += [each for each in rest if each.content in held]
    if test and not train:
        raise UsageError(f"{CONFIG_NAME}: inputs.all: every one of them is a test input, so none is left to train on")
    return tuple(train) or (Input("(no input)"),), tuple(test)


def sample_of(inputs: Sequence[Input]) -> tuple[Input, ...]:
    """Return the few inputs that stand for all in a timing. Their contents' digests choose them, as a lot would."""
    chosen = sorted(inputs, key=lambda each: each.content)[: SETTINGS.timed_inputs]
    return tuple(each for each in inputs if each in chosen)


def fresh_inputs(test: Iterable[Input], seen: Iterable[Input]) -> list[Input]:
    """Return the test inputs that repeat neither one that was seen nor each other."""
    known = {each.content for each in seen}
    return list({each.content: each for each in test if each.content not in known}.values())


def file_input(root: Path, name: str) -> Input:
    inside, content = os.path.relpath(root / name, root), content_of(root / name)
    if inside.split("/")[0] not in ("..", OUT_NAME):
        return Input(inside, inside, content=content)
    return Input(name, f"{OUTSIDE}/in{digest_of(name)[:8]}/{Path(name).name}", content=content)


def _matching(root: Path, workdir: str, listed: Sequence[str | Arguments], key: str) -> list[Input]:
    inputs = []
    for item in listed:
        if isinstance(item, Arguments):
            inputs.append(
                Input(shlex.join(item.args), args=item.args, content=_content_of_words(root / workdir, item.args))
            )
            continue
        pattern = os.path.expanduser(item)
        names = [pattern] if (root / pattern).exists() else glob.glob(pattern, root_dir=root, recursive=True)
        names = sorted(name for name in names if name == pattern or not name.startswith(OUT_NAME + "/"))
        if not names:
            hint = "use / in paths" if "\\" in item else f'for arguments that are no file, write {{ args = "{item}" }}'
            raise UsageError(f"{CONFIG_NAME}: inputs.{key}: no file in {root} matches {item!r}; {hint}")
        inputs += [file_input(root, name) for name in names]
    return list(dict.fromkeys(inputs))


def _content_of_words(folder: Path, words: Sequence[str]) -> str:
    """A file's name, also after an `=`, counts as its content. So such a word alone equals that file as an input."""
    names = [name for word in words for name in ([word] if os.path.isfile(folder / word) else word.split("=", 1))]
    parts = [content_of(folder / name) if os.path.isfile(folder / name) else digest_of(name) for name in names]
    return parts[0] if len(parts) == 1 else digest_of(parts)


def content_of(path: Path) -> str:
    """Return the digest of an input's file or folder."""
    if path.is_dir():
        return digest_of(sorted((str(e.relative_to(path)), content_of(e)) for e in path.rglob("*") if e.is_file()))
    if not path.is_file():
        raise UsageError(f"{CONFIG_NAME}: inputs: {path} is no file or folder, or is a link that leads nowhere")
    return file_digest(path)
