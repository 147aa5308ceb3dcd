"""The test inputs' verdict on a chain, and the forecast of a tune's time, with the measurements given."""

import math
from contextlib import nullcontext
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from looppunch.driver.base.errors import Cancelled
from looppunch.driver.build.inputs import Input
from looppunch.driver.tune.budget import forecast
from looppunch.driver.tune.confirm import Confirmer
from looppunch.driver.tune.records import Clearance, Measurement, Record
from looppunch.driver.tune.verdict import Criteria
from looppunch.rewriter.transforms.spec import parse_spec


def confirmer_of(*members):
    """A member is whether it has run on every training input, whether it holds there, and whether it holds in test."""
    variants = [frozenset({parse_spec(f"a.c:{n + 1}=once")}) for n in range(len(members))]
    records = [
        Record(variants[n], (), Measurement(within=True), False, partial=not is_raced, expected=2 + n)
        for n, (is_raced, _, _) in enumerate(members)
    ]

    def errors(variant, _criteria, inputs, **_):
        return Measurement(within=members[variants.index(variant)][2 if inputs == ["test"] else 1]), {}

    evaluator = SimpleNamespace(
        measurer=SimpleNamespace(errors=errors),
        stage=lambda *_: nullcontext(),
        criteria=None,
        risk=lambda _: 0.5,
        order=["train"],
        targets=SimpleNamespace(pins=frozenset()),
    )
    session = SimpleNamespace(queue=SimpleNamespace(now=lambda: 0))
    original = SimpleNamespace(project=SimpleNamespace(test=["test"]), session=session)
    budget = SimpleNamespace(left=lambda: math.inf, a_finalist=lambda: 0, a_run=lambda: 0)
    return Confirmer(original, {(): evaluator}, Criteria(0.1), budget, 0), records


def judged(*members):
    confirmer, records = confirmer_of(*members)
    confirmer._confirm = lambda record, is_best: members[records.index(record)][1]
    confirmer.judge([records])
    return confirmer.best and records.index(confirmer.best), [*map(records.index, confirmer.chain)]


def test_a_member_that_fits_the_training_inputs_and_fails_ends_the_chain():
    assert judged((False, True, True), (False, True, False), (True, True, True)) == (0, [0, 1, 2])
    assert judged((True, True, False), (True, True, True)) == (None, [0, 1])


def test_a_member_that_fails_both_was_never_in_the_chain():
    assert judged((False, False, False), (True, True, True)) == (1, [1])


def test_a_member_that_passes_the_test_and_fails_in_training_does_not_win():
    assert judged((False, True, True), (False, False, True), (True, True, False))[0] == 0


@pytest.mark.parametrize("stop", [KeyboardInterrupt, Cancelled])
@pytest.mark.parametrize("holds", [True, False])
def test_a_milestone_outlasts_a_stop_in_its_second_check_unless_that_failed_it(stop, holds):
    confirmer, (record,) = confirmer_of((True, True, True))
    confirmer.best, record.retimed, record.clearance, record.test = record, True, Clearance(), Measurement(within=True)

    def stopped(record, is_best):
        record.retimed, record.train = False, Measurement(within=holds)
        raise stop

    confirmer._check_last = stopped
    with pytest.raises(stop):
        confirmer.judge([[record]])
    confirmer.drop_unfinished()
    assert confirmer.best is (record if holds else None)


def test_a_milestone_has_only_its_options_part_of_the_chance():
    confirmer, (failing, milestone) = confirmer_of((True, True, False), (True, True, True))
    failing.choices, failing.expected = (("effort", "1"),), 9
    confirmer.evaluators[failing.choices] = confirmer.evaluators[()]
    inputs = [Input(str(number), content=str(number)) for number in range(10)]
    confirmer.best, milestone.test = milestone, Measurement(dict.fromkeys(inputs, 0), within=True)
    confirmer._confirm = Mock(side_effect=KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt):
        confirmer.judge([[failing], [milestone]])
    confirmer._project.train, confirmer._project.test = [], inputs
    assert (confirmer.promise().share, failing in confirmer.chain) == (0.671, True)


@pytest.mark.parametrize(
    ("seconds", "budget", "said"),
    [(0.2, None, ""), (30, None, "about 4 hours"), (8, None, "minutes"), (30, 600, "past the budget"), (2, 600, "")],
)
def test_a_long_tune_is_forecast_after_one_run(seconds, budget, said):
    host = SimpleNamespace(reference=lambda _: SimpleNamespace(finished=SimpleNamespace(wall=seconds)))
    session = SimpleNamespace(host=host, queue=SimpleNamespace(capacity=2))
    line = forecast(SimpleNamespace(session=session, project=SimpleNamespace(train=[1], inputs=[1, 2])), budget)
    assert said in line if said else line is None
