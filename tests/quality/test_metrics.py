"""Each metric against its definition, or against SciPy or scikit-image."""

import numpy as np
import pytest
from PIL import Image
from scipy.spatial import distance
from skimage import data
from skimage import metrics as oracle

from looppunch.driver.model.accuracy import Accuracy
from looppunch.driver.quality.output import BadOutput


def noisy(pixels, spread):
    return (pixels + np.random.default_rng(spread).normal(0, spread, pixels.shape)).clip(0, 255).astype(np.uint8)


@pytest.fixture(scope="module", params=["camera", "chelsea"])
def photos(request):
    photo = getattr(data, request.param)()[:300, :280]
    return photo, noisy(photo, 12)


@pytest.fixture
def pictured(error, photos):
    return lambda metric, **keys: error(*map(Image.fromarray, photos), read="image", metric=metric, **keys)


def test_nrmse_matches_scikit_image(photos, pictured):
    assert pictured("nrmse") == pytest.approx(oracle.normalized_root_mse(*photos), rel=1e-9)


def test_psnr_matches_scikit_image(photos, pictured):
    decibels = Accuracy(metric="psnr").from_error(pictured("psnr"))
    assert decibels == pytest.approx(oracle.peak_signal_noise_ratio(*photos), rel=1e-9)


def test_ssim_matches_scikit_image(photos, pictured):
    expected = oracle.structural_similarity(*photos, channel_axis=2 if photos[0].ndim == 3 else None)
    assert 1 - pictured("ssim") == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("shape", [(7, 7), (102, 103), (7, 300), (199, 8, 3)])
@pytest.mark.parametrize("values", [(0, 255), (254, 255)])
def test_ssim_of_extreme_bytes_takes_each_window_once(error, shape, values):
    pair = np.random.default_rng(0).choice(np.array(values, np.uint8), (2, *shape))
    expected = oracle.structural_similarity(*pair, channel_axis=2 if shape[2:] else None)
    assert 1 - error(*map(Image.fromarray, pair), read="image", metric="ssim") == pytest.approx(expected, 1e-9)


def test_maximum_error_and_mismatch_rate_match_scipy(photos, pictured):
    flat = [photo.ravel().astype(float) for photo in photos]
    assert pictured("max", bound=9) == distance.chebyshev(*flat)
    assert pictured("mismatch") == pytest.approx(distance.hamming(*flat))


def test_the_peak_is_from_the_data_where_the_format_has_no_scale(error):
    original = np.random.default_rng(1).normal(size=(20, 30))
    variant = original + 0.1
    for keys, peak in (({}, np.abs(original).max()), ({"peak": 9}, 9)):
        assert error(original, variant, read="npy", metric="psnr", **keys) == pytest.approx(0.1 / peak)
        expected = oracle.structural_similarity(original, variant, data_range=keys.get("peak", np.ptp(original)))
        assert 1 - error(original, variant, read="npy", metric="ssim", **keys) == pytest.approx(expected)


@pytest.mark.parametrize("metric", ["psnr", "ssim"])
def test_a_field_far_from_zero_that_goes_flat_is_no_small_error(error, metric):
    field = 300 + np.random.default_rng(1).uniform(-1, 1, (20, 30))
    assert error(field, np.full_like(field, 300), read="npy", metric=metric) > 0.25


@pytest.mark.parametrize("size", [3, 500_000])
def test_any_change_to_an_output_of_zeros_is_the_whole_of_its_nrmse(error, size):
    assert error(np.zeros(size), np.r_[np.zeros(size - 1), 1e-9], read="npy", metric="nrmse") == 1


def test_psnr_of_signed_integers_matches_scikit_image(error):
    for original in (np.array([-5, 900], np.int16), np.array([5, 900], np.int16)):
        decibels = oracle.peak_signal_noise_ratio(original, original + 7)
        assert error(original, original + 7, read="npy", metric="psnr") == pytest.approx(10 ** (-decibels / 20))


@pytest.mark.parametrize(
    ("original", "variant", "keys", "expected"),
    [
        ("10 -20 40", "11 -15 40", {}, (0.1 + 0.25) / 3),
        ("10 -20 40", "11 -15 80", {"weights": [3, 1, 0]}, (0.3 + 0.25) / 3),
        ("1 10\n2 20", "9 11\n9 20", {"weights": [0, 2]}, 0.2 / 4),
        ("0 10", "0 11", {}, 0.05),
        ("0 10", "1e-9 10", {}, 0.5),
        ("0 10 30", "60 10 30", {}, 1),
        ("0 0", "0 5", {}, 0.5),
        ("0 0", "0 5", {"metric": "nrmse"}, 1),
        ("3e200 4e200", "3e200 3e200", {"metric": "nrmse"}, 0.2),
        ("3e-200 4e-200", "3e-200 3e-200", {"metric": "nrmse"}, 0.2),
        ("1e-300", "1e300", {}, 1e100),
        ("1e308", "-1e308", {"metric": "nrmse"}, 1e100),
        ("nan inf 10", "-nan inf 13", {}, 0.3),
        ("nan 1", "nan 1", {}, 0),
        ("10 100", "12 110", {"metric": "max-relative"}, 0.2),
        ("1 2 3 4", "1 2.05 3.2 5", {"metric": "mismatch", "tolerance": 0.1}, 0.5),
        ("10 10", "12 5", {"better": "lower"}, 0.1),
        ("10 10", "12 5", {"better": "higher"}, 0.25),
        ("7 10 99", "8 11 0", {"ignore_numbers": [1, -1]}, 0.1),
        ("1 2 3 4\n5 6 7 8", "4 3 2 1\n5 6 1 2", {"metric": "top-k"}, 0.25),
        ("1 2 3 4", "1 1 1 1", {"metric": "top-k"}, 0.75),
        ("1\n2\n3\n4", "2\n3\n1\n4", {"metric": "top-k", "k": 2}, 0.5),
        (".9 .1 .8 .7", ".5 .6 .1 .2", {"metric": "top-k", "k": 2, "better": "higher"}, 0.5),
        (".9 .1 .8 .7", ".5 .2 .9 .1", {"metric": "top-k", "k": 2, "better": "lower"}, 0),
    ],
)
def test_errors_follow_their_definitions(error, original, variant, keys, expected):
    assert error(original, variant, **keys) == pytest.approx(expected)


def test_weights_stay_with_their_columns_through_a_long_array(error):
    original = np.random.default_rng(2).uniform(1, 2, (50_000, 3))
    found = error(original, original * [1.1, 1.2, 1.4], read="npy", weights=[1, 2, 0.5])
    assert found == pytest.approx((0.1 + 0.4 + 0.2) / 3)


def test_a_loss_against_the_input_is_relative_to_the_originals_own_figure(judge, output):
    source = data.camera()[:64, 200:264]
    good, poor = noisy(source, 4), noisy(source, 9)
    runs = [output(Image.fromarray(pixels), source=Image.fromarray(source)) for pixels in (good, poor)]
    for metric, figure in (("psnr", oracle.peak_signal_noise_ratio), ("ssim", oracle.structural_similarity)):
        judging = judge(metric=metric, against="input")
        assert judging.error(*runs) == pytest.approx(1 - figure(source, poor) / figure(source, good))
        assert judging.error(*reversed(runs)) == 0


@pytest.mark.parametrize(
    ("original", "keys", "message"),
    [
        ("1 2 3", {"weights": [1, 1]}, "`weights` has 2"),
        ("nan inf", {}, "only NaN or infinity"),
        ("1 2\n3", {"metric": "top-k"}, "rows of different lengths"),
        ("1 2", {"metric": "top-k", "k": 3}, "fewer than k = 3"),
        ("1 2", {"ignore_numbers": [3]}, "no number 3"),
        ("1", {"ignore_numbers": [1]}, "no number left"),
        (Image.new("L", (6, 9)), {"metric": "ssim"}, "7×7"),
        ("1", {"against": "input"}, "needs an input file"),
        ("1", {"file": "other"}, "add it to `output`"),
        (None, {}, "was not written; pass {output}"),
    ],
)
def test_a_measure_that_does_not_fit_the_original_says_why(judge, output, original, keys, message):
    with pytest.raises(BadOutput, match=message):
        judge(**keys).validate(output(original))


@pytest.mark.parametrize(
    ("content", "read"),
    [("9007199254740993", "numbers"), ("hash 0xdeadbeefcafe1234", "numbers"), (np.array([2**62 + 1]), "npy")],
)
def test_whole_numbers_that_a_double_cannot_tell_apart_are_not_compared_exactly(judge, output, content, read):
    with pytest.raises(BadOutput, match="lose their last digits"):
        judge(read=read, metric="mismatch").validate(output(content))
