"""A project as the measuring code sees it: the config, the inputs, and a snapshot of the tree."""

import glob
import os
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from looppunch.driver.base.blobs import Blobs, digest_of
from looppunch.driver.base.errors import UsageError
from looppunch.driver.base.files import CONFIG_NAME, OUT_NAME
from looppunch.driver.build.snapshot import Snapshot, take_snapshot
from looppunch.driver.model.config import Arguments, Config

OUTSIDE = ".looppunch-inputs"
BUILD_VARIABLES = ("CC", "CXX", "CFLAGS", "CPPFLAGS", "CXXFLAGS", "LDFLAGS", "LDLIBS", "CPATH", "C_INCLUDE_PATH")
# Dask sets these for its workers, where they would change how the user's program runs.
RUN_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MALLOC_TRIM_THRESHOLD_")


@dataclass(frozen=True)
class Input:
    """A file, at `path` inside every copy of the tree; or words; or neither, for a program that takes no input."""

    name: str
    path: str | None = None
    args: tuple[str, ...] = ()

    @property
    def on(self) -> str:
        """The words " on NAME" for a message, or nothing where the program takes no input."""
        return f" on {self.name}" if self.path or self.args else ""


@dataclass(frozen=True)
class Project:
    """`variables` are as the user has them, set or not, since a worker's own may differ."""

    config: Config
    snapshot: Snapshot
    train: tuple[Input, ...]
    test: tuple[Input, ...]
    variables: Mapping[str, str | None] = field(
        default_factory=lambda: {name: os.environ.get(name) for name in BUILD_VARIABLES + RUN_VARIABLES}
    )

    @property
    def inputs(self) -> tuple[Input, ...]:
        return self.train + self.test

    @property
    def program(self) -> str:
        """The path of what `run` starts, from the project's root."""
        return self.config.program


def open_project(root: Path, config: Config, blobs: Blobs, leave_out: Collection[str]) -> Project:
    train = _inputs(root, config.inputs.train, "train") or (Input("(no input)"),)
    test = _inputs(root, config.inputs.test, "test")
    if shared := [each.name for each in test if each in train]:
        raise UsageError(
            f"{CONFIG_NAME}: inputs.test: {shared[0]} is a training input too. "
            "A test input must be one that the search never sees; list it in one place"
        )
    files = {each.path: root / each.name for each in train + test if each.path}
    program = os.path.relpath(root / config.program, root)
    snapshot = take_snapshot(
        root,
        blobs,
        ignore=config.tree.ignore,
        leave_out={*leave_out, CONFIG_NAME, *map(config.from_root, config.output)},
        program=program,
        extra=files,
    )
    return Project(config, snapshot, train, test)


def _inputs(root: Path, listed: Sequence[str | Arguments], key: str) -> tuple[Input, ...]:
    inputs = []
    for item in listed:
        if isinstance(item, Arguments):
            inputs.append(Input(shlex.join(item.args), args=item.args))
            continue
        pattern = os.path.expanduser(item)
        names = [pattern] if (root / pattern).exists() else glob.glob(pattern, root_dir=root, recursive=True)
        names = sorted(name for name in names if name == pattern or not name.startswith(OUT_NAME + "/"))
        if not names:
            hint = "use / in paths" if "\\" in item else f'for arguments that are no file, write {{ args = "{item}" }}'
            raise UsageError(f"{CONFIG_NAME}: inputs.{key}: no file in {root} matches {item!r}; {hint}")
        inputs += [_file_input(root, name) for name in names]
    return tuple(dict.fromkeys(inputs))


def _file_input(root: Path, name: str) -> Input:
    inside = os.path.relpath(root / name, root)
    if inside.split("/")[0] not in ("..", OUT_NAME):
        return Input(inside, inside)
    folder = "in" + digest_of(name)[:8]
    return Input(name, f"{OUTSIDE}/{folder}/{Path(name).name}")
