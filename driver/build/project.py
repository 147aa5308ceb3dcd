"""A project as the measuring code sees it: the config, the inputs, and a snapshot of the tree."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from looppunch.driver.base.blobs import Blobs
from looppunch.driver.base.files import CONFIG_NAME
from looppunch.driver.build.confinement import copied_patterns, may_link
from looppunch.driver.build.derived import derive_inputs
from looppunch.driver.build.inputs import Input, find_inputs
from looppunch.driver.build.snapshot import Snapshot, exact_text, take_snapshot
from looppunch.driver.model.config import Config

BUILD_VARIABLES = ("CC", "CXX", "CFLAGS", "CPPFLAGS", "CXXFLAGS", "LDFLAGS", "LDLIBS", "CPATH", "C_INCLUDE_PATH")
# Dask sets these for its workers, where they would change how the user's program runs.
RUN_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MALLOC_TRIM_THRESHOLD_")


@dataclass(frozen=True)
class Project:
    """`variables` are as the user has them, set or not, since a worker's own may differ."""

    config: Config
    snapshot: Snapshot
    train: tuple[Input, ...]
    test: tuple[Input, ...]
    derived: tuple[Input, ...] = ()
    variables: Mapping[str, str | None] = field(
        default_factory=lambda: {name: os.environ.get(name) for name in BUILD_VARIABLES + RUN_VARIABLES}
    )

    @property
    def inputs(self) -> tuple[Input, ...]:
        return self.train + self.test

    @cached_property
    def digest(self) -> str:
        """Of all that the user has in the tree."""
        return self.snapshot.digest_without([each.path for each in self.derived if each.path])

    @cached_property
    def digest_without_inputs(self) -> str:
        return self.snapshot.digest_without([each.path for each in self.inputs + self.derived if each.path])

    @property
    def program(self) -> str:
        """The path of what `run` starts, from the project's root."""
        return self.config.program


def open_project(
    root: Path,
    config: Config,
    blobs: Blobs,
    leave_out: Collection[str],
    *,
    derive: bool,
    originals: Mapping[str, bytes | None] | None = None,
) -> Project:
    """With `derive`, few training inputs get help. Derived ones would shift a mean, so a bound on that has none.

    `originals` take the place of the tree's files; None deletes one.
    """
    train, test = find_inputs(root, config.inputs, config.workdir)
    derived = derive_inputs(root, train) if derive and config.inputs.derive and config.accuracy.over != "mean" else ()
    files = {each.path: root / each.name for each in train + test + derived if each.path}
    program = os.path.relpath(root / config.program, root)
    snapshot = take_snapshot(
        root,
        blobs,
        ignore=config.tree.ignore,
        leave_out={*leave_out, CONFIG_NAME, *map(config.from_root, config.output)},
        program=program,
        extra=files,
        copied=copied_patterns(config) if may_link() else ["*"],
    )
    if originals:
        exact = {name: "" if text is None else blobs.put(exact_text(name, text)) for name, text in originals.items()}
        snapshot = snapshot.with_files(exact.items())
    return Project(config, snapshot, train, test, derived)
