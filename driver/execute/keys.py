"""The keys under which answers are stored.

A key covers the job and all that decides its answer: the tree without its inputs, the job's own input, the commands,
the toolchain, the variables that the program heeds, for errors the way of measuring them, and for times the host. The
bound and the search are in no key. Every part is spelled out here, so that renaming a class or a field changes no key.

Keys of version 2 covered every input, and named the job's own without its content. Answers that mean the same today
are still found under those: all but errors, since more of an output is compared now.
"""

import os
import re
import shlex
from collections.abc import Callable, Sequence
from typing import Any

from looppunch.driver.base.blobs import digest_of
from looppunch.driver.base.files import head, stamps
from looppunch.driver.base.parallel import cores
from looppunch.driver.build.inputs import Input
from looppunch.driver.build.project import Project
from looppunch.driver.build.survey import Survey
from looppunch.driver.measure.baseline import BaselineJob
from looppunch.driver.measure.canary import CanaryJob
from looppunch.driver.measure.count import CountJob
from looppunch.driver.measure.job import Job
from looppunch.driver.measure.memcheck import CountsUnderValgrindJob, MemcheckJob
from looppunch.driver.measure.pairs import TimeJob
from looppunch.driver.measure.project_tests import ProjectTestsJob
from looppunch.driver.measure.trial import TrialJob

VERSION = 4  # raise when a stored answer would no longer be what the same job gives now
RUNTIME_VARIABLES = re.compile(r"(G?OMP|KMP|MALLOC)_\w+|\w+_NUM_THREADS|LD_(LIBRARY_PATH|PRELOAD)|GLIBC_TUNABLES")
SET_FOR_EACH_RUN = {"PWD", "OLDPWD", "TMPDIR", "SHLVL", "_"}
COMMAND_KEYS = {"build", "run", "output", "stdin", "env", "limits"}
BOUND_KEYS = {"bound", "worst", "region", "over", "share"}


def describe(job: Job[Any], name: Callable[[Input], list[object]]) -> list[object]:
    """Return what tells a job from others, as plain data. `name` does that for an input."""
    build = [job.spec.edits, job.spec.mode, job.spec.canary, *job.spec.others]
    match job:
        case TrialJob() if job.imitates:  # any switchable binary gives the same answer
            return ["screening", job.imitates, name(job.given), *["regions"] * job.regions]
        case TrialJob():
            kind = "trial on a filled heap" if job.fills_heap else "trial"
            return [kind, build, name(job.given), job.switches, *["regions"] * job.regions]
        case BaselineJob():
            return ["baseline", build, name(job.given), job.runs, job.wait]
        case TimeJob(goal=goal):
            rule = [goal.threshold, goal.spread, goal.min_pairs, goal.enough_pairs, goal.max_pairs, goal.rough]
            return ["time", build, list(map(name, job.inputs)), job.clock, rule, job.purpose, *job.against]
        case CountJob():
            return ["count", build, name(job.given), job.repeat]
        case MemcheckJob():
            return ["check", build, name(job.given), job.stop_at_first, job.seconds, job.lists_unfreed, job.plants]
        case CountsUnderValgrindJob():
            return ["counts under valgrind", build, name(job.given), job.seconds]
        case ProjectTestsJob():
            return ["tests", build, job.command]
        case CanaryJob():
            return ["canary", build, name(job.given)]
    raise TypeError(f"{job} is not stored")


def name_of(given: Input) -> list[object]:
    return [given.name, given.path, given.args, given.content, given.choices]


class Keys:
    """Makes the keys of one project as it is now. `epoch` counts the times that its store was found to be stale."""

    def __init__(self, project: Project, survey: Survey, epoch: int = 0) -> None:
        config, accuracy = project.config, project.config.accuracy
        named = _stamps(config.run, config.stdin and shlex.quote(config.stdin))
        scripts = _stamps(accuracy.check, *(c for each in accuracy.measures for c in (each.compare, each.command)))
        commands = config.model_dump(include={*COMMAND_KEYS, "workdir"}, exclude_defaults=True)
        setting = [survey.toolchain, commands, named, heeded_variables(project, survey)]
        self._program = [VERSION, project.digest_without_inputs, *setting, config.values(), config.tree.writable, epoch]
        self._version_2 = None if epoch or config.options else [2, project.digest, *setting]
        self._judging = [accuracy.model_dump(exclude=BOUND_KEYS, exclude_defaults=True), scripts]

    def of_job(self, job: Job[Any], machine: str) -> str:
        return digest_of(self._program, describe(job, name_of), *self._context(job, machine))

    def of_job_in_version_2(self, job: Job[Any], machine: str) -> str | None:
        if job.is_judged or not self._version_2:
            return None
        described = describe(job, lambda given: name_of(given)[:3])
        return digest_of(self._version_2, described, *self._context(job, machine))

    def of_profile(self, inputs: Sequence[Input], *details: object) -> str:
        return digest_of(self._program, ["profile", list(map(name_of, inputs)), details])

    def _context(self, job: Job[Any], machine: str) -> tuple[object, object]:
        return self._judging if job.is_judged else None, [machine, cores()] if job.is_timed else None


def heeded_variables(project: Project, survey: Survey) -> dict[str, str]:
    """Return the variables that a runtime library reads, or that the sources or a script in `run` name."""
    scripts = [project.snapshot.root / project.config.from_root(word) for word in project.config.words[:2]]
    text = "".join(
        path.read_text(encoding="latin-1")
        for path in scripts
        if head(path, 2) == b"#!" or (path.suffix in (".sh", ".py") and path.is_file())
    )
    named = survey.strings.union(re.findall(r"""(?:["']|\$\{?)(\w+)""", text)) - SET_FOR_EACH_RUN
    return {name: value for name, value in os.environ.items() if name in named or RUNTIME_VARIABLES.fullmatch(name)}


def _stamps(*commands: str | None) -> list[tuple[str, int, int]]:
    """Return stamps of the files that commands name by an absolute path, which the snapshot does not cover."""
    words = [word for command in commands for word in shlex.split(command or "")]
    found = stamps(filter(os.path.isabs, words))
    return [(word, *found[word]) for word in words if word in found]
