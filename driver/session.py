"""One command's hold on a project: the lock, the store, the snapshot, and the means to build and run."""

import errno
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from looppunch.driver.building.blobs import Blobs
from looppunch.driver.building.interceptor import host_compiler
from looppunch.driver.building.survey import LaidOut, Survey, cached_survey, take_survey
from looppunch.driver.config import Config, load_config
from looppunch.driver.errors import disk_full
from looppunch.driver.execution.executor import Executor, LocalExecutor, cores, in_parallel
from looppunch.driver.home import Home, our_files, remembered_flags
from looppunch.driver.measuring.workshop import Workshop
from looppunch.driver.processes.turns import Turns
from looppunch.driver.progress import Progress
from looppunch.driver.project import open_project
from looppunch.driver.store import Store

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True)
class Options:
    """`overrides` is shaped like looppunch.toml, and laid over it."""

    overrides: Mapping[str, Any] = field(default_factory=dict)
    jobs: int | None = None
    scheduler: str | None = None
    fresh: bool = False
    progress: Progress = field(default_factory=Progress)


class Session:
    def __init__(self, root: Path, store: Store, workshop: Workshop, options: Options, stack: ExitStack) -> None:
        self.root = root
        self.store = store
        self.workshop = workshop
        self.project = workshop.project
        self.config = workshop.project.config
        self.options = options
        self.progress = options.progress
        self.jobs = options.jobs or cores()
        self.local = LocalExecutor(workshop, self.jobs)
        self.phases: dict[str, float] = {}
        self._stack = stack
        self._survey: Survey | None = None
        self._layouts: list[LaidOut] | None = None
        self._inner = 0.0
        self._cluster = None
        if options.scheduler:
            from looppunch.driver.execution.cluster import Cluster

            self._cluster = stack.enter_context(closing(Cluster(options.scheduler, self.progress)))

    def survey(self, *, for_profile: bool = False) -> Survey:
        """`for_profile` saves a second pass where the layouts will be wanted too."""
        if not self._survey:
            self._survey = None if self.options.fresh else cached_survey(self.workshop)
            self._survey = self._survey or self._take_survey(for_profile)
            for note in self._survey.notes:
                self.progress.say(f"Note: {note}")
        return self._survey

    def layouts(self) -> list[LaidOut]:
        if self._layouts is None:
            self._survey = self._take_survey(layouts=True)
        return self._layouts or []

    def _take_survey(self, layouts: bool) -> Survey:
        self.progress.stage("Building the original and reading its loops")
        with self.phase("survey"):
            survey, laid_out = take_survey(self.workshop, self.jobs, layouts=layouts)
        self._layouts = laid_out if layouts else None
        return survey

    @cached_property
    def executor(self) -> Executor:
        return self._cluster.open(self.workshop, self.survey().compilers) if self._cluster else self.local

    def tally(self) -> Counter[str]:
        remote = self.executor.tally() if self._cluster and "executor" in vars(self) else Counter[str]()
        return self.local.tally() + remote

    def cancel(self) -> None:
        self.local.cancel()
        if self._cluster:
            self._cluster.cancel()

    def each(self, work: Callable[[T], U], items: Sequence[T]) -> list[U]:
        return in_parallel(work, items, self.executor.capacity, self.cancel)

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Charges the time to `name`, less that of the phases inside. For the thread that runs the command."""
        outer, self._inner, began = self._inner, 0.0, time.perf_counter()
        try:
            yield
        finally:
            spent = time.perf_counter() - began
            self.phases[name] = self.phases.get(name, 0) + spent - self._inner
            self._inner = outer + spent


@contextmanager
def open_session(root: Path, options: Options, config: Config | None = None) -> Iterator[Session]:
    """`config` takes the place of the project's own."""
    root, home = root.resolve(), Home.of(root.resolve())
    config = config or project_config(root, options.overrides)
    host_compiler()
    try:
        with ExitStack() as stack:
            stack.enter_context(home.occupied(options.progress.say))
            store = stack.enter_context(closing(Store(home.store)))
            project = open_project(root, config, Blobs(home.cache / "blobs"), our_files(root, store))
            turns = Turns(home.work / "turns")
            workshop = Workshop(project, home, turns, fresh=options.fresh, cores=options.jobs or cores())
            stack.callback(workshop.runner.cancel)
            yield Session(root, store, workshop, options, stack)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise disk_full(home.folder) from None
        raise


def project_config(root: Path, overrides: Mapping[str, Any]) -> Config:
    return load_config(root, overrides, {} if "run" in overrides else remembered_flags(root))
