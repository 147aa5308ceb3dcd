"""A tune replayed on its store, with simulated workers."""

import json

import pytest
from simulation import simulate
from support import COUNTED_CONFIG, MEAN_AND_SUM, small_project, write

import looppunch
from looppunch.driver.execute.session import Options, open_session
from looppunch.driver.tune.run import find_result
from looppunch.driver.tune.tuning import Plan

SHORT = MEAN_AND_SUM.replace("30000", "6000").replace("6000; i++) total", "1500; i++) total")


def replay(root, workers, budget=None):
    with open_session(root, Options()) as session:
        cache = simulate(session, workers)
        return find_result(session, Plan((), "auto", budget=budget), 0, cache)[0], cache.tally


def outcome(result):
    return result.best, result.front, {each.id: (each.verdict, each.error) for each in result.variants}


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    config = COUNTED_CONFIG.replace('["a.txt"]', '["a.txt", "c.txt"]') + '[loops]\nban = ["random", "drop-first"]\n'
    root = write(small_project(tmp_path_factory.mktemp("replay"), SHORT, config), {"c.txt": "0.15\n"})
    return root, looppunch.tune(root=root, jobs=2)


def test_a_replay_runs_nothing_and_finds_the_same_and_sooner_on_more_workers(tuned):
    root, real = tuned
    (few, tally), (many, _) = replay(root, 2), replay(root, 8)
    assert real.best and outcome(few) == outcome(real)
    assert outcome(many) == outcome(replay(root, 8)[0])
    assert many.variant(many.best).speedup > 0.8 * real.variant(real.best).speedup
    assert tally["replayed"] > 20
    assert tally["measured"] == few.cost.valgrind_runs == 0
    assert few.cost.runs == 1  # of the original, to see whether its output is a picture
    assert 0 < many.cost.seconds < few.cost.seconds


def test_a_replay_stops_at_its_simulated_budget(tuned):
    root, _ = tuned
    budget = replay(root, 2)[0].cost.seconds / 8
    result, _ = replay(root, 2, budget)
    assert result.stopped == "budget"
    assert result.cost.seconds <= budget


def test_the_trace_says_why_each_job_ran_and_what_it_cost(tuned):
    entries = list(map(json.loads, (tuned[0] / "looppunch.out/trace.jsonl").read_text().splitlines()))
    checks = [each for each in entries if each["job"] == "memcheck" and each["variant"] and not each["stored"]]
    assert checks and all(each["cpu"] > 0 and "checking memory" in each["why"] for each in checks)


def test_a_step_that_is_not_taken_runs_on_one_input_and_says_so(tuned):
    probed = [each for each in tuned[1].variants if each.verdict == "unconfirmed" and len(each.errors) == 1]
    assert probed and all(f"{min(each.errors)}, the one input that it was tried on" in each.reason for each in probed)
