"""The order of a chain. An item is a name, a gain and a risk."""

import math
from operator import itemgetter

import pytest

from looppunch.driver.search.chain import chain_gains, chain_of, chain_over, in_order, part_of_chance, steps_at

GAIN, RISK = itemgetter(1), itemgetter(2)


def names(items):
    return [name for name, _, _ in items]


@pytest.mark.parametrize("speedup", [1.1, 1.4, 3, 25, 1000])
def test_the_last_step_is_small_in_speed_whatever_the_gain(speedup):
    most = math.log(speedup)
    gains = chain_gains(most)
    assert gains == sorted(gains) and gains[0] == pytest.approx(0.3 * most)
    assert 1.04 < math.exp(most - gains[-1]) < 1.07


def test_options_come_before_their_patches_and_gains_count_from_theirs():
    patches = ("no gain", 1.0, 0.1), ("mild", 1.2, 0.5), ("bold", 1.4, 0.8)
    assert names(chain_over([("-q 5", 1.1, 0.3)], patches, GAIN, RISK)) == ["-q 5", "mild", "bold"]


def test_the_chain_that_may_gain_most_is_first_unless_it_leaves_no_room():
    chains = [("-2", 0.6, 0.1)], [("-9", 2.0, 1.1)], [], [("-3", 0.5, 0.2), ("under -3", 1.3, 0.9)], [("-5", 1.1, 0.3)]
    assert names(each[0] for each in in_order(chains, GAIN, RISK)) == ["-3", "-5", "-2", "-9"]


def test_the_chains_share_one_chance_of_a_false_promise():
    assert 0.999 < sum(map(part_of_chance, range(20))) < 1


def test_a_step_that_falls_short_of_an_aim_stands_in_where_none_reaches_it():
    assert steps_at({"loses": -0.1, "mild": 0.1, "middle": 0.3, "near": 0.4}, [0.2, 0.6]) == ["middle", "near"]
    assert steps_at({"loses": -0.1}, [0.2]) == []


def test_a_gain_within_the_error_of_a_count_does_not_pay_for_more_risk():
    safe, bold = ("safe", 1.37, 0.05), ("bold", 1.375, 0.8)
    assert names(chain_of([bold, safe], GAIN, RISK)) == ["safe"]
    assert names(chain_of([("bold", 1.4, 0.8), safe], GAIN, RISK)) == ["safe", "bold"]
