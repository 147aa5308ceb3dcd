"""A search that runs out of time before its first step still yields the best of what it had screened."""

from support import COUNTED_CONFIG, small_project

import looppunch
from looppunch.driver.search.evaluator import OutOfTime
from looppunch.driver.tune import run
from looppunch.rewriter.transforms.spec import parse_spec


def test_a_search_cut_short_with_no_choice_confirms_its_fastest_screened_variant(tmp_path, monkeypatch):
    def cut_short(evaluator, *_, **__):
        evaluator.screen([frozenset([parse_spec(f"main.c:8={rate}")]) for rate in (0.5, 0.75)])
        raise OutOfTime(frozenset())

    monkeypatch.setattr(run, "auto", cut_short)
    result = looppunch.tune(root=small_project(tmp_path, config=COUNTED_CONFIG.replace('test = ["b.txt"]', "")))
    assert result.stopped == "budget"
    assert result.variant(result.best).perforations == ["main.c:8=stride:0.75"]
