"""Cores that are set aside for timings."""

import os

import pytest
from support import write

from looppunch.driver.build.build_dir import ORIGINAL
from looppunch.driver.execute import cores
from looppunch.driver.execute.session import Options, open_session
from looppunch.driver.measure.pairs import TimeJob
from looppunch.driver.measure.timing import goal_for
from looppunch.driver.measure.trial import TrialJob

# It fails unless it is pinned to the core that a file names.
PINNED = """#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
int main(void) {
    cpu_set_t set;
    int core = -1;
    sched_getaffinity(0, sizeof set, &set);
    if (fscanf(fopen(WANTED, "r"), "%d", &core) != 1) return 2;
    for (int i = 0; i < 3; i++) puts("1");
    return CPU_COUNT(&set) != 1 || !CPU_ISSET(core, &set);
}
"""


def test_one_core_in_eight_is_set_aside_with_its_sibling():
    machine = [frozenset({number, number + 16}) for number in range(16)]
    working, timing = cores.divide(machine)
    assert timing == [{14, 30}, {15, 31}]
    assert working == set(range(32)) - {14, 15, 30, 31}
    assert cores.divide(machine[:7])[1] == []


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it needs two cores")
def test_a_timing_and_other_work_get_different_cores(tmp_path, monkeypatch):
    before = os.sched_getaffinity(0)
    first, second, *_ = sorted(before)
    monkeypatch.setattr(cores, "CORES_A_TIMING", 2)
    monkeypatch.setattr("looppunch.driver.execute.scheduler.physical_cores", lambda: [{first}, {second}])
    wanted, config = tmp_path / "wanted", 'build = "cc main.c -o main"\nrun = "./main"\n'
    root = write(tmp_path / "project", {"main.c": f'#define WANTED "{wanted}"\n{PINNED}', "looppunch.toml": config})
    with open_session(root, Options()) as session:
        (given,) = session.project.train
        wanted.write_text(str(first))
        assert not session.scheduler.run(TrialJob(ORIGINAL, given)).failure
        wanted.write_text(str(second))
        assert session.scheduler.run(TrialJob(ORIGINAL, given)).failure
        timing = TimeJob(ORIGINAL, (given,), "cpu", goal_for("search", 0.03, 6), "search", has_own_core=True)
        assert session.scheduler.run(timing).samples
    assert os.sched_getaffinity(0) == before
