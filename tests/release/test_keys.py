"""Stored answers are found again after any renaming, and those of version 0.1.0 are never taken for today's."""

import shutil

import pytest
from released import RELEASE, released_project
from support import small_project

import looppunch
from looppunch.driver.base.blobs import digest_of
from looppunch.driver.build.build_dir import BuildSpec
from looppunch.driver.build.inputs import Input
from looppunch.driver.execute.cache import ResultCache
from looppunch.driver.execute.keys import describe, heeded_variables, name_of
from looppunch.driver.execute.scheduler import LocalScheduler
from looppunch.driver.execute.session import Options, open_session
from looppunch.driver.measure.count import CountJob
from looppunch.driver.measure.memcheck import MemcheckJob
from looppunch.driver.measure.trial import TrialJob


@pytest.mark.slow
def test_a_tune_adds_to_a_released_store_and_then_reuses_its_own_answers(tmp_path, monkeypatch):
    """measurements.sqlite is from 0.1.0's `tune --paper`, whose edits had other text."""
    shutil.copy(RELEASE / "measurements.sqlite", released_project(tmp_path) / "looppunch.out/store.sqlite")
    first = looppunch.tune(root=tmp_path, paper=True)
    assert first.variant(first.best).perforations == ["main.c:8=stride:0.75"] and first.cost.valgrind_runs
    done, run = [], LocalScheduler.run
    monkeypatch.setattr(LocalScheduler, "run", lambda self, job: done.append(job) or run(self, job))
    assert looppunch.tune(root=tmp_path, paper=True).best == first.best
    assert not [job for job in done if isinstance(job, MemcheckJob)]
    assert sum(isinstance(job, TrialJob) and job.is_screening for job in done) <= 3


def test_answers_under_keys_of_version_2_are_found(tmp_path):
    """The key is made here as that version made it."""
    with open_session(small_project(tmp_path), Options()) as session:
        survey, given = session.survey(), session.project.train[0]
        tree = sorted((n, e.kind, e.content, e.mode & 0o100) for n, e in session.project.snapshot.entries.items())
        commands = {"build": session.config.build, "run": session.config.run}
        program = [2, digest_of(tree), survey.toolchain, commands, [], heeded_variables(session.project, survey)]
        key = digest_of(program, ["count", [(), "plain", False], ["a.txt", "a.txt", ()], 0], None, None)
        session.store.put_measurement(key, b'{"failure": null, "instructions": 1234, "cost": [0.5, 0]}')
        assert ResultCache(session).get(CountJob(BuildSpec(), given)).instructions == 1234


def test_a_jobs_part_of_its_key_is_plain_data():
    """Changing one of these orphans users' results, so it takes a new keys.VERSION."""
    build_spec, given = BuildSpec((("a.c", "1f"),)), Input("in", "data/in", content="c0")
    build, place = [(("a.c", "1f"),), "plain", False], ["in", "data/in", (), "c0", ()]
    screening = TrialJob(build_spec, given, (("A", "1"),), slowdown=9, imitates=("a.c:1=once",))
    assert describe(screening, name_of) == ["screening", ("a.c:1=once",), place]
    assert describe(TrialJob(build_spec, given), name_of) == ["trial", build, place, None]
    assert describe(CountJob(build_spec, given), name_of) == ["count", build, place, 0]
    assert describe(MemcheckJob(build_spec, given, True, 5), name_of) == ["check", build, place, True, 5, False, False]
