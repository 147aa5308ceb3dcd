"""The keys under which answers are stored.

A key covers the job and all that decides its answer: the tree with its inputs, the commands, the toolchain, the
variables that the program heeds, for errors the way of measuring them, and for times the host. The bound and the
search are in no key. Every part is spelled out here, so that renaming a class or a field changes no key.
"""

import os
import re
import shlex
from collections.abc import Sequence
from typing import Any

from looppunch.driver.base.blobs import digest_of
from looppunch.driver.base.files import head, stamps
from looppunch.driver.base.parallel import cores
from looppunch.driver.build.project import Input, Project
from looppunch.driver.build.survey import Survey
from looppunch.driver.measure.baseline import BaselineJob
from looppunch.driver.measure.canary import CanaryJob
from looppunch.driver.measure.count import CountJob
from looppunch.driver.measure.job import Job
from looppunch.driver.measure.memcheck import MemcheckJob
from looppunch.driver.measure.pairs import TimeJob
from looppunch.driver.measure.trial import TrialJob

VERSION = 2  # raise when a stored answer would no longer be what the same job gives now
RUNTIME_VARIABLES = re.compile(r"(G?OMP|KMP|MALLOC)_\w+|\w+_NUM_THREADS|LD_(LIBRARY_PATH|PRELOAD)|GLIBC_TUNABLES")
SET_FOR_EACH_RUN = {"PWD", "OLDPWD", "TMPDIR", "SHLVL", "_"}
COMMAND_KEYS = {"build", "run", "output", "stdin", "env", "limits"}
BOUND_KEYS = {"bound", "worst", "region"}


def describe(job: Job[Any]) -> list[object]:
    """Return what tells a job from others, as plain data."""
    build = [job.spec.edits, job.spec.mode, job.spec.canary]
    match job:
        case TrialJob():
            return ["trial", build, _input(job.given), job.switches, *["regions"] * job.regions]
        case BaselineJob():
            return ["baseline", build, _input(job.given), job.runs, job.wait]
        case TimeJob(goal=goal):
            rule = [goal.threshold, goal.spread, goal.min_pairs, goal.enough_pairs, goal.max_pairs, goal.rough]
            return ["time", build, list(map(_input, job.inputs)), job.clock, rule, job.purpose]
        case CountJob():
            return ["count", build, _input(job.given), job.repeat]
        case MemcheckJob():
            return [
                "memcheck",
                build,
                _input(job.given),
                job.stop_at_first,
                job.patience,
                *["unfreed"] * job.lists_unfreed,
            ]
        case CanaryJob():
            return ["canary", build, _input(job.given)]
    raise TypeError(f"{job} is not stored")


def _input(given: Input) -> list[object]:
    return [given.name, given.path, given.args]


class Keys:
    """Makes the keys of one project as it is now."""

    def __init__(self, project: Project, survey: Survey) -> None:
        config, accuracy = project.config, project.config.accuracy
        self._project, self._survey = project, survey
        self._variables = heeded_variables(project, survey)
        self._named = _stamps(config.run, config.stdin and shlex.quote(config.stdin))
        self._scripts = _stamps(
            accuracy.check, *(c for each in accuracy.measures for c in (each.compare, each.command))
        )
        commands = config.model_dump(include={*COMMAND_KEYS, "workdir"}, exclude_defaults=True)
        self._program = [VERSION, project.snapshot.digest, survey.toolchain, commands, self._named, self._variables]
        self._judging = [accuracy.model_dump(exclude=BOUND_KEYS, exclude_defaults=True), self._scripts]

    def of_job(self, job: Job[Any], machine: str) -> str:
        judging = self._judging if job.is_judged else None
        where = [machine, cores()] if job.is_timed else None
        return digest_of(self._program, describe(job), judging, where)

    def of_profile(self, profiler: str, loops: Sequence[str]) -> str:
        return digest_of(self._program, ["profile", profiler, list(map(_input, self._project.train)), loops])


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
