"""The job queue, on a simulated clock."""

import time
from functools import partial

import pytest
from simulation import SimulatedQueue, Workers

from looppunch.driver.base.errors import Cancelled
from looppunch.driver.execute.queue import EARLY, JobQueue


class Jobs:
    def __init__(self, workers):
        self.queue, self.spans = SimulatedQueue(Workers(workers, max(1, workers // 2))), {}

    def run(self, name, seconds=1, **kind):
        def perform():
            assert name not in self.spans
            began = self.spans[name] = self.queue.now()
            self.queue.sleep(seconds)
            self.spans[name] = began, self.queue.now()
            return name

        return name if isinstance(self.spans.get(name), tuple) else self.queue.run(name, perform, **kind)

    def early(self, name, seconds=1):
        return self.queue.start(partial(self.run, name, seconds), EARLY)


@pytest.fixture
def jobs_on():
    made = []
    yield lambda workers: made.append(Jobs(workers)) or made[-1]
    for jobs in made:
        jobs.queue.close()


def test_an_idle_place_runs_the_early_jobs_in_order_and_asking_then_costs_nothing(jobs_on):
    jobs = jobs_on(2)
    for name in "bcd":
        jobs.early(name)
    assert [jobs.run("a", 2), jobs.run("b"), jobs.run("c")] == list("abc")
    assert jobs.queue.now() == 2
    assert jobs.spans["b"] == (0, 1)


def test_needed_jobs_go_before_early_ones(jobs_on):
    jobs = jobs_on(2)
    jobs.early("early")
    assert jobs.queue.each(jobs.run, list("abcd")) == list("abcd")
    assert jobs.queue.now() == 2


def test_a_job_that_has_begun_early_is_not_run_again(jobs_on):
    jobs = jobs_on(2)
    jobs.early("b", 5)
    jobs.run("a")
    jobs.run("b", 5)
    assert jobs.queue.now() == 5


def test_a_withdrawn_job_does_not_run(jobs_on):
    jobs = jobs_on(2)
    tasks = [jobs.early(name, 2) for name in "bc"]
    jobs.run("a")
    jobs.queue.withdraw(tasks)
    jobs.run("long", 9)
    assert jobs.spans.keys() == {"a", "b", "long"}


def test_a_timing_has_its_host_to_itself(jobs_on):
    jobs = jobs_on(2)
    jobs.early("before", 3)
    jobs.early("after")
    jobs.run("a")
    jobs.run("timing", 4, is_timed=True)
    assert jobs.spans["timing"] == (3, 7)
    assert jobs.spans.get("after", 7) == 7


def test_later_inputs_run_early_only_until_the_answer_is_settled(jobs_on):
    jobs = jobs_on(2)
    results = jobs.queue.in_turn(jobs.run, list("abcdef"))
    assert next(results) == "a"
    results.close()
    jobs.run("next", 9)
    assert jobs.spans.keys() == {"a", "b", "next"}


def test_a_failure_reaches_the_caller_and_stops_further_items(jobs_on):
    def work(name):
        if jobs.run(name) == "a":
            raise KeyError(name)

    jobs = jobs_on(2)
    with pytest.raises(KeyError):
        jobs.queue.each(work, list("abcdefgh"))
    assert "h" not in jobs.spans


def test_an_alarm_cancels_what_waits_and_what_runs(jobs_on):
    jobs = jobs_on(2)
    with jobs.queue.alarm(1.5, jobs.queue.cancel), pytest.raises(Cancelled):
        jobs.queue.each(jobs.run, list("abcdefgh"))
    assert jobs.queue.now() == 1.5
    assert jobs.spans.keys() == set("abcd")


def test_closing_ends_a_task_that_waits_for_a_job_whose_runner_was_interrupted():
    class Interrupted(JobQueue):
        def _wait(self, wait):
            if wait.task.parent is None:
                raise KeyboardInterrupt
            super()._wait(wait)

    queue = Interrupted(Workers(2, 1))
    with pytest.raises(KeyboardInterrupt):
        queue.run("a", str)
    task = queue.start(partial(queue.run, "a", str))
    while len(queue._entries["a"].waits) < 2:
        time.sleep(0.01)
    queue.close()
    assert isinstance(task.error, Cancelled)
