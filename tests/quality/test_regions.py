"""The worst region of an output, against a search of every region by brute force."""

import numpy as np
import pytest
from skimage.metrics import structural_similarity

from looppunch.driver.base.errors import UsageError
from looppunch.driver.model.accuracy import Accuracy
from looppunch.driver.model.config import validate
from looppunch.driver.quality.baseline import Baseline
from looppunch.driver.quality.reading import Reading
from looppunch.driver.quality.regions import worst_region

CHANCE = np.random.default_rng(1)
PICTURE = CHANCE.integers(60, 200, (75, 101, 3)).astype(np.uint8)


def worst(original, variant, peak=255, **settings):
    baseline = Baseline(Reading(original, "", peak=peak), Accuracy.model_validate(settings))
    return worst_region(baseline, Reading(variant, "", peak=peak))


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


@pytest.mark.parametrize(
    ("metric", "oracle"),
    [
        ("psnr", lambda a, b: rms(a - b) / 255),
        ("nrmse", lambda a, b: rms(a - b) / rms(PICTURE.astype(float))),
        ("distortion", lambda a, b: np.mean(np.abs(a - b) / a)),
        ("mismatch", lambda a, b: np.mean(a != b)),
        ("ssim", lambda a, b: 1 - structural_similarity(a, b, data_range=255, channel_axis=2)),
    ],
)
def test_damage_in_a_corner_is_found_with_the_metrics_own_figure(metric, oracle):
    variant = PICTURE.copy()
    variant[50:, 76:] = 0
    region = worst(PICTURE, variant, read="image", metric=metric)
    assert (region.box, region.where) == (((43, 75), (69, 101)), "rows 43 to 74, columns 69 to 100")
    assert region.error == pytest.approx(oracle(PICTURE[43:, 69:].astype(float), variant[43:, 69:].astype(float)))


def test_a_click_in_the_silence_of_a_sound_is_measured_on_the_scale_of_the_whole():
    sound = np.concatenate([np.full((5000, 2), 0.5), np.zeros((5000, 2))])
    variant = sound.copy()
    variant[9990] = 0.25
    region = worst(sound, variant, 1, read="wav", metric="nrmse")
    assert region.where == "samples 8,976 to 9,999"
    assert region.error == pytest.approx(0.25 / 32 / rms(sound))


def test_an_output_smaller_than_a_region_is_one_region():
    values = np.array([1.0, 2, 4])
    assert worst(values, 1.5 * values, None, read="npy").error == pytest.approx(0.5)


@pytest.mark.parametrize("table", [{}, {"read": "image", "metric": "max-relative"}, {"compare": "cmp {output}"}])
def test_a_region_limit_is_refused_where_the_measure_has_no_regions(table):
    with pytest.raises(UsageError, match="`region` needs one measure that reads an image"):
        validate({"build": "make", "run": "./a", "accuracy": table | {"region": 0.2}}, "")
