"""The order of a chain. An item is a name, a gain and a risk; one whose name starts with a dash has no edit."""

import math
from operator import itemgetter

import pytest

from looppunch.driver.search.chain import chain_gains, chain_with_options


def names(*items):
    unedited = [each for each in items if each[0].startswith("-")]
    return [name for name, _, _ in chain_with_options(items, unedited, itemgetter(1), itemgetter(2))]


@pytest.mark.parametrize("speedup", [1.1, 1.4, 3, 25, 1000])
def test_the_last_step_is_small_in_speed_whatever_the_gain(speedup):
    most = math.log(speedup)
    gains = chain_gains(most)
    assert gains == sorted(gains) and gains[0] == pytest.approx(0.3 * most)
    assert 1.04 < math.exp(most - gains[-1]) < 1.07


def test_the_safest_options_come_first_and_no_others_stand_before_the_fastest_safe_ones():
    options = ("-q 2", 0.6, 0.01), ("-q 3", 0.9, 0.1), ("-q 5", 1.1, 0.3)
    assert names(*options, ("mild", 1.25, 0.5), ("bold", 1.4, 0.8)) == ["-q 2", "-q 5", "mild", "bold"]


def test_options_come_before_the_riskier_patches_that_beat_them():
    found = names(("-3", 0.5, 0.2), ("-1", 1.0, 0.7), ("under -3", 0.8, 0.4), ("under -1", 1.3, 0.9))
    assert found == ["-3", "under -3", "-1", "under -1"]


def test_options_that_a_safer_patch_beats_come_last():
    assert names(("-1", 1.0, 0.95), ("mild", 0.5, 0.1), ("bold", 1.5, 0.6)) == ["mild", "bold", "-1"]


def test_nothing_gives_no_chain():
    assert names() == []
