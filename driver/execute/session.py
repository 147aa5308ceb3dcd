"""What one command holds while it works on a project: the lock, the store, the host and the job queue."""

import errno
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from looppunch.driver.base import landlock
from looppunch.driver.base.blobs import Blobs
from looppunch.driver.base.errors import disk_full
from looppunch.driver.base.files import PathLike
from looppunch.driver.base.host_lock import HostLock
from looppunch.driver.base.parallel import cores
from looppunch.driver.base.progress import Progress
from looppunch.driver.build.confinement import UNCONFINED
from looppunch.driver.build.discovery import analyse, note_on_patched
from looppunch.driver.build.project import open_project
from looppunch.driver.build.survey import Survey, UnitLayout, cached_survey, keep_survey, take_survey
from looppunch.driver.build.workspace import Workspace, host_compiler
from looppunch.driver.execute.queue import EARLY, JobQueue, is_main
from looppunch.driver.execute.scheduler import LocalScheduler, Scheduler
from looppunch.driver.execute.trace import Trace, because
from looppunch.driver.measure.host import Host
from looppunch.driver.model.config import Config, load_config
from looppunch.driver.storage.output_dir import OutputDir, our_files, remembered_flags
from looppunch.driver.storage.store import Store

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True)
class Options:
    """`overrides` is shaped like looppunch.toml, and laid over it. `scheduler` is a Dask scheduler's address.

    With `derive`, a project with few training inputs gets derived ones.
    """

    overrides: Mapping[str, Any] = field(default_factory=dict)
    jobs: int | None = None
    scheduler: str | None = None
    fresh: bool = False
    progress: Progress | None = None
    derive: bool = False
    originals: Mapping[str, bytes | None] = field(default_factory=dict)  # in place of the tree's files


class Session:
    """`phases` gives the seconds spent on each kind of work."""

    def __init__(self, store: Store, host: Host, options: Options, stack: ExitStack) -> None:
        self.store = store
        self.host = host
        self.options = options
        self.workspace = host.workspace
        self.project = host.project
        self.config = host.project.config
        self.root = host.project.snapshot.root
        self.progress = options.progress or Progress()
        self.jobs = options.jobs or cores()
        self.phases: dict[str, float] = {}
        self.trace = Trace()
        self.queue = JobQueue(self)
        self._survey: Survey | None = None
        self._layouts: list[UnitLayout] = []
        self._inner_seconds = 0.0
        self._cluster = None
        stack.callback(self.close)
        if options.scheduler:
            from looppunch.driver.execute.cluster import DaskScheduler

            self._cluster = stack.enter_context(closing(DaskScheduler(options.scheduler, self.progress)))

    def survey(self, *, for_profile: bool = False) -> Survey:
        """Return the project's survey. `for_profile` saves a second pass where the layouts will be wanted too."""
        if not self._survey:
            self._survey = None if self.options.fresh else cached_survey(self.host.builder)
            self._survey = self._survey or self._take_survey(for_profile)
            patched = self.project.snapshot.patched
            for note in [*self._survey.notes, *[note_on_patched(patched)] * bool(patched)]:
                self.progress.say(f"Note: {note}")
        return self._survey

    def survey_again(self) -> None:
        self._survey = self._take_survey(layouts=True)

    def analyse(self, targets: Iterable[str]) -> None:
        """Analyse targets that will be wanted, side by side, and keep the results."""
        with self.phase("survey"):
            if analyse(self.survey().catalog, targets, self.jobs, self.workspace.runner.check):
                keep_survey(self.workspace, self.survey())

    def layouts(self) -> list[UnitLayout]:
        """Return the units, laid out for profiling."""
        if not self._layouts:
            self._take_survey(layouts=True)
        return self._layouts

    def _take_survey(self, layouts: bool) -> Survey:
        self.progress.stage("Building the original and reading its loops")
        with self.phase("survey"):
            survey, self._layouts = take_survey(self.host.builder, self.jobs, layouts=layouts)
        return survey

    @cached_property
    def scheduler(self) -> Scheduler:
        if self._cluster:
            return self._cluster.open(self.workspace, self.survey())
        return LocalScheduler(self.host, self.jobs)

    @property
    def capacity(self) -> int:
        return self.scheduler.capacity

    @property
    def hosts(self) -> int:
        return self.scheduler.hosts

    def cancel(self) -> None:
        """End the jobs under way, and refuse new ones."""
        self.queue.cancel()
        self.workspace.runner.cancel()
        if self._cluster:
            self._cluster.cancel()

    def close(self) -> None:
        """Cancel, and wait until no task is left."""
        self.cancel()
        self.queue.close()

    def each(self, work: Callable[[T], U], items: Sequence[T]) -> list[U]:
        """Return `work` of each item, as many at once as the scheduler can take."""
        return self.queue.each(work, items)

    @contextmanager
    def early(self, why: str, works: Iterable[Callable[[], object]], rank: int = EARLY) -> Iterator[None]:
        """While the context lasts, let these calls fill the store, as JobQueue.early does. Trace them under `why`."""
        with ExitStack() as stack:
            with because(why):
                stack.enter_context(self.queue.early(works, rank))
            yield

    @contextmanager
    def phase(self, name: str, why: str = "") -> Iterator[None]:
        """Trace the jobs under `why`. In the main task, charge the time to `name`, less that of the phases inside."""
        with because(why or name), self._timed(name) if is_main() else nullcontext():
            yield

    @contextmanager
    def _timed(self, name: str) -> Iterator[None]:
        outer, self._inner_seconds, began = self._inner_seconds, 0.0, time.perf_counter()
        try:
            yield
        finally:
            spent = time.perf_counter() - began
            self.phases[name] = self.phases.get(name, 0) + spent - self._inner_seconds
            self._inner_seconds = outer + spent


@contextmanager
def open_session(root: PathLike, options: Options, config: Config | None = None) -> Iterator[Session]:
    """Lock the project and take its snapshot. `config` takes the place of the project's own."""
    root = Path(root).resolve()
    out, overrides = OutputDir.of(root), options.overrides
    config = config or load_config(root, overrides, {} if "run" in overrides else remembered_flags(root))
    host_compiler()
    try:
        with ExitStack() as stack:
            stack.enter_context(out.locked((options.progress or Progress()).say))
            store = stack.enter_context(closing(Store(out.store)))
            blobs = Blobs(out.cache / "blobs")
            ours = our_files(root, store)
            project = open_project(root, config, blobs, ours, derive=options.derive, originals=options.originals)
            host = Host(Workspace(project, out), HostLock(out.work / "host"), cores=options.jobs or cores())
            if not landlock.version() and not store.document("told", "unconfined"):
                (options.progress or Progress()).warn(UNCONFINED)
                store.put_documents([("told", "unconfined", b"1")])
            yield Session(store, host, options, stack)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise disk_full(out.folder) from None
        raise
