"""Stored answers are found again after any renaming, and those of version 0.1.0 are never taken for today's."""

import shutil

import pytest
from released import RELEASE, released_project

import looppunch
from looppunch.driver.build.build_dir import BuildSpec
from looppunch.driver.build.project import Input
from looppunch.driver.execute.keys import describe
from looppunch.driver.execute.scheduler import LocalScheduler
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
    assert not [job for job in done if isinstance(job, TrialJob | CountJob | MemcheckJob)]


def test_a_jobs_part_of_its_key_is_plain_data():
    """Changing one of these orphans users' results, so it takes a new keys.VERSION."""
    build_spec, given = BuildSpec((("a.c", "1f"),)), Input("in", "data/in")
    build, place = [(("a.c", "1f"),), "plain", False], ["in", "data/in", ()]
    assert describe(TrialJob(build_spec, given, (("A", "1"),), slowdown=9)) == ["trial", build, place, (("A", "1"),)]
    assert describe(CountJob(build_spec, given)) == ["count", build, place, 0]
    assert describe(MemcheckJob(build_spec, given, True, 5)) == ["memcheck", build, place, True, 5]
