"""Stored answers are found again: those of version 0.1.0 that still hold, and today's after any renaming."""

import shutil

import pytest
from released import RELEASE, released_project

import looppunch
from looppunch.driver.build.build_dir import BuildSpec
from looppunch.driver.build.project import Input
from looppunch.driver.build.survey import Survey
from looppunch.driver.execute.keys import describe
from looppunch.driver.execute.scheduler import LocalScheduler
from looppunch.driver.measure.count import CountJob
from looppunch.driver.measure.memcheck import MemcheckJob
from looppunch.driver.measure.trial import TrialJob


@pytest.mark.parametrize("variable", [None, "OMP_NUM_THREADS"])
def test_a_tune_reuses_the_released_errors_where_they_hold_and_checks_memory_again(tmp_path, monkeypatch, variable):
    """measurements.sqlite is from 0.1.0's `tune --paper`, with a fixed digest in place of its machine's toolchain."""
    shutil.copy(RELEASE / "measurements.sqlite", released_project(tmp_path) / "looppunch.out/store.sqlite")
    monkeypatch.setattr(Survey, "files_outside", "a toolchain")
    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MALLOC_TRIM_THRESHOLD_"):
        monkeypatch.delenv(name, raising=False)  # Dask's tests set them
    if variable:
        monkeypatch.setenv(variable, "2")
    done, run = [], LocalScheduler.run
    monkeypatch.setattr(LocalScheduler, "run", lambda self, job: done.append(job) or run(self, job))
    result = looppunch.tune(root=tmp_path, paper=True)
    screened = [job for job in done if isinstance(job, TrialJob) and job.switches]
    assert len(result.variants) == 8
    assert len(screened) == (8 if variable else 0)
    assert result.variant(result.best).perforations == ["main.c:8=stride:0.75"]
    assert any(isinstance(job, MemcheckJob) and not job.spec.canary for job in done)


def test_a_jobs_part_of_its_key_is_plain_data():
    """Changing one of these orphans users' results, so it takes a new keys.VERSION."""
    build_spec, given = BuildSpec((("a.c", "1f"),)), Input("in", "data/in")
    build, place = [(("a.c", "1f"),), "plain", False], ["in", "data/in", ()]
    assert describe(TrialJob(build_spec, given, (("A", "1"),), slowdown=9)) == ["trial", build, place, (("A", "1"),)]
    assert describe(CountJob(build_spec, given)) == ["count", build, place, 0]
    assert describe(MemcheckJob(build_spec, given, True, 5)) == ["memcheck", build, place, True, 5]
