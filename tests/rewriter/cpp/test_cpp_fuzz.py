"""A short run of the fuzzer for C++; `make fuzz` has the long one."""

from collections import Counter

import pytest
from fuzz.cpp_campaign import check, check_repairs

from looppunch.rewriter.edit import rewrite


@pytest.mark.slow
def test_generated_loops_keep_the_iterations_that_their_strategies_name(tmp_path):
    counts = Counter()
    assert not check(tmp_path, "ci", 40, 2, counts)
    assert counts["stride"] and counts["drop-first"] and counts["cap"]


@pytest.mark.slow
def test_generated_repairs_restore_equal_terms_and_straight_lines(tmp_path):
    counts = Counter()
    assert not check_repairs(tmp_path, "ci", 80, counts)
    assert counts["+fill"] and counts["+scale"]


@pytest.mark.slow
def test_the_fuzzer_finds_a_lost_advance(tmp_path):
    def wrong(catalog, perforations):
        return {name: text.replace(b"p0++;", b"") for name, text in rewrite(catalog, perforations).items()}

    assert any("became" in fault for fault in check(tmp_path, "ci", 60, 1, Counter(), wrong))
