"""The metrics for eyes and ears, video, and measures with limits of their own.

The recorded scores are those of `ssimulacra2` from libjxl 0.11.2, of Netflix's `vmaf` 3.2.0 with vmaf_v0.6.1neg, and of
the worse channel by Zimtohrli's `compare` at commit ff5f049, on the files that these tests make.
"""

import io
import tomllib

import av
import numpy as np
import pytest
import soundfile
import tifffile
import zimtohrli
from PIL import Image
from scipy.ndimage import uniform_filter
from skimage import data
from skimage import metrics as oracle

from looppunch.driver.guess.accuracy import LIMITS, describe, propose, render
from looppunch.driver.model.accuracy import Accuracy
from looppunch.driver.quality import perceptual, video
from looppunch.driver.quality.output import BadOutput
from looppunch.driver.quality.preview import previews

PHOTO = data.astronaut()[20:212, 120:376]
TIME = np.arange(24_000) / 48_000
NOISE = np.random.RandomState(1).uniform(-1, 1, (TIME.size, 2))
SOUND = 0.3 * np.sin(2 * np.pi * np.outer(TIME * (1 + TIME), [440, 660])) + 0.01 * NOISE


def posterised(pixels, step):
    return pixels // step * step + step // 2


def faded(pixels):
    return np.dstack([pixels, np.broadcast_to(np.arange(pixels.shape[1], dtype=np.uint8), pixels.shape[:2])])


PICTURES = {
    "slight": (PHOTO, posterised(PHOTO, 4)),
    "banded": (PHOTO, posterised(PHOTO, 16)),
    "blurred": (PHOTO, uniform_filter(PHOTO, (3, 3, 1))),
    "ruined edge": (PHOTO, np.hstack([PHOTO[:, :-1], PHOTO[:, -1:] // 2])),
    "small and grey": (PHOTO[:75, :101, 1], posterised(PHOTO[:75, :101, 1], 8)),
    "transparent": (faded(PHOTO), faded(posterised(PHOTO, 16))),
}
SSIMULACRA2 = {
    "slight": 93.1,
    "banded": 57.3,
    "blurred": 65.61,
    "ruined edge": 70.21,
    "small and grey": 93.78,
    "transparent": 66.37,
}


def clip(change=lambda number, frame: frame, count=5, colour=0):
    """A pan over the photo, as Y4M."""
    frames = []
    for number in range(count):
        window = PHOTO[:96, 4 * number : 4 * number + 128]
        chroma = np.stack([window[::2, ::2, 0], window[::2, ::2, 2]]) // 4 + 96 + colour
        frames.append(b"FRAME\n" + change(number, window[..., 1]).tobytes() + chroma.tobytes())
    return b"YUV4MPEG2 W128 H96 F25:1 Ip A1:1 C420jpeg\n" + b"".join(frames)


def sharpened(number, frame):
    return (2 * frame.astype(int) - uniform_filter(frame, 3)).clip(0, 255).astype(np.uint8)


CLIPS = {
    "banded": lambda number, frame: posterised(frame, 16),
    "one blurred frame": lambda number, frame: uniform_filter(frame, 3) if number == 3 else frame,
    "sharpened": sharpened,
}
VMAF = {"banded": 97.316, "one blurred frame": 97.451, "sharpened": 97.507}


def sound(samples, form="WAV", rate=48_000, **options):
    soundfile.write(file := io.BytesIO(), samples, rate, format=form, **options)
    return file.getvalue()


SOUNDS = {
    "hiss on the right": (SOUND + NOISE[::-1] * [0.001, 0.02], 48_000),
    "hiss on the left": (SOUND + NOISE[::-1] * [0.005, 0], 48_000),
    "dull": (uniform_filter(SOUND, (5, 1)), 48_000),
    "a gap": (SOUND * (abs(TIME - 0.25) > 0.01)[:, None], 48_000),
    "hiss at 44.1 kHz": (SOUND + 0.02 * NOISE[::-1], 44_100),
    "dull at 8 kHz": (uniform_filter(SOUND, (3, 1)), 8_000),
}
ZIMTOHRLI = {
    "hiss on the right": 0.00612158,
    "hiss on the left": 0.000780165,
    "dull": 0.00474936,
    "a gap": 0.00804305,
    "hiss at 44.1 kHz": 0.00601041,
    "dull at 8 kHz": 0.00139666,
}


def picture(pixels, form="PNG", **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), form, **options)
    return file.getvalue()


def encoded(y4m, quantiser):
    with av.open(io.BytesIO(y4m)) as source, av.open(file := io.BytesIO(), "w", "matroska") as target:
        stream = target.add_stream("libx264", 25, {"qp": str(quantiser)}, width=128, height=96)
        for frame in [*source.decode(video=0), None]:
            target.mux(stream.encode(frame))
    return file.getvalue()


@pytest.mark.parametrize("name", PICTURES)
def test_ssimulacra2_agrees_with_its_authors_program(error, name):
    found = error(*map(picture, PICTURES[name]), metric="ssimulacra2")
    assert 100 * (1 - found) == pytest.approx(SSIMULACRA2[name], abs=0.35)


@pytest.mark.parametrize("name", CLIPS)
def test_vmaf_agrees_with_its_authors_program(error, name):
    assert 100 * (1 - error(clip(), clip(CLIPS[name]), metric="vmaf")) == pytest.approx(VMAF[name], abs=0.01)


@pytest.mark.parametrize("name", SOUNDS)
def test_zimtohrli_agrees_with_its_authors_program(error, name):
    damaged, rate = SOUNDS[name]
    found = error(sound(SOUND, rate=rate), sound(damaged, rate=rate), metric="zimtohrli")
    assert found == pytest.approx(ZIMTOHRLI[name], rel=0.04 if rate == 8_000 else 0.001)  # the resamplers differ


def tiff(samples):
    tifffile.imwrite(file := io.BytesIO(), samples, photometric="rgb")
    return file.getvalue()


@pytest.mark.parametrize("gain", [1, 0.25], ids=["full", "faint"])
def test_ssimulacra2_takes_floats_from_0_to_1_whatever_their_range(error, gain):
    pair = [(128 + gain * (each - 128.0)).astype(np.uint8) for each in PICTURES["banded"]]
    found = error(*(tiff(each / np.float32(255)) for each in pair), metric="ssimulacra2")
    assert found == pytest.approx(error(*map(picture, pair), metric="ssimulacra2"), rel=1e-3) and found > 0.05


@pytest.mark.parametrize(
    "samples",
    [PHOTO.astype(np.float32), PHOTO / 255 - 0.5, PHOTO.astype(np.int16) - 128, PHOTO.astype(np.uint32)],
    ids=["floats to 255", "floats below 0", "signed", "32 bits"],
)
def test_ssimulacra2_refuses_samples_that_it_would_clip(judge, output, samples):
    with pytest.raises(BadOutput, match="has samples beyond 0 to"):
        judge(metric="ssimulacra2").validate(output(tiff(samples)))


def test_the_proposed_zimtohrli_limits_mean_what_is_said_of_them():
    bound, _, loss, _ = LIMITS["zimtohrli"]
    assert zimtohrli.mos_from_zimtohrli(bound) == pytest.approx(4.8, abs=0.05)
    assert 5 - zimtohrli.mos_from_zimtohrli(loss) == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize(
    ("changed", "message"),
    [(SOUND[:-1], "23,999 samples"), (np.roll(SOUND, 576, 0), "576 samples behind"), (np.roll(SOUND, -1, 0), "ahead")],
    ids=["shorter", "late", "early"],
)
@pytest.mark.parametrize("keys", [{}, {"against": "input", "loss": 0.001}], ids=["original", "input"])
def test_a_sound_must_keep_its_length_and_its_delay(judge, output, changed, message, keys):
    with pytest.raises(BadOutput, match=message):
        judge(metric="zimtohrli", **keys).error(output(sound(SOUND), source=sound(SOUND)), output(sound(changed)))


@pytest.mark.parametrize(
    ("form", "subtype"),
    [("OGG", "VORBIS"), ("FLAC", "PCM_24"), ("MP3", None), ("RF64", None), ("WAV", "IMA_ADPCM"), ("AIFF", None)],
)
def test_a_sound_is_read_as_libsndfile_reads_it(read, form, subtype):
    content = sound(SOUND, form, subtype=subtype)
    assert np.allclose(read(content, read="audio"), soundfile.read(io.BytesIO(content))[0], atol=1e-6)


def test_psnr_and_ssim_of_a_video_cover_all_its_planes(error, read):
    pair = [clip(), clip(CLIPS["banded"], colour=3)]
    before, after = (np.array(read(each, read="video"), np.uint8) for each in pair)
    decibels = oracle.peak_signal_noise_ratio(before, after)
    assert error(*pair, read="video", metric="psnr") == pytest.approx(10 ** (-decibels / 20))
    shapes = ((96, 128), (48, 64), (48, 64))
    planes = [
        zip(*(video.split_planes(row, shapes) for row in rows), strict=True) for rows in np.stack([before, after], 1)
    ]
    expected = sum(x.size * oracle.structural_similarity(x, y) for frame in planes for x, y in frame) / before.size
    assert 1 - error(*pair, read="video", metric="ssim") == pytest.approx(expected)


@pytest.mark.parametrize("metric", ["vmaf", "psnr", "ssim"])
def test_the_worst_frame_is_reported_and_shown(judge, output, metric):
    judging, pair = judge(read="video", metric=metric), (output(clip()), output(clip(CLIPS["one blurred frame"])))
    region = judging.worst_region(*pair)
    assert region.where == "frame 3" and region.error > judging.error(*pair)
    assert "frame 3" in next(judging.figures(*pair)).text
    shown = previews(judging.settings, *pair, region)
    assert shown["caption"] == b"frame 3" and shown["original"] != shown["variant"]


@pytest.mark.parametrize(
    ("changed", "message"),
    [(clip(count=4), "4 frames, not"), (clip(colour=20), "colour changed"), (b"junk", "no whole video")],
    ids=["a frame lost", "colour", "junk"],
)
def test_a_video_that_vmaf_cannot_fault_is_refused(error, changed, message):
    with pytest.raises(BadOutput, match=message):
        error(clip(), changed, metric="vmaf")


def test_how_a_video_is_shown_must_not_change(judge, output):
    def change(original, variant):
        return judge(read="video").unmeasured_change([output(original)], output(variant))

    def timed(*times, opacity=255, **keys):
        with av.open(file := io.BytesIO(), "w", "matroska") as target:
            stream = target.add_stream("ffv1", 25, width=32, height=32, pix_fmt="bgra", **keys)
            for time in times:
                frame = av.VideoFrame.from_ndarray(np.insert(PHOTO[:32, :32], 3, opacity, 2), "rgba")
                frame.pts = time
                target.mux(stream.encode(frame))
        return file.getvalue()

    for old, new in ((b"A1:1", b"A2:1"), (b"Ip", b"It"), (b"jpeg", b"jpeg XCOLORRANGE=FULL")):
        assert change(clip(), clip().replace(old, new, 1))
    assert "bytes" in change(clip(), clip() + b"FRAME\nabc")
    assert "frame times" in change(timed(0, 1, 2, 3), timed(0, 1, 2, 90))
    assert "frame times" in change(timed(0, 1, 2), timed(25, 26, 27))
    assert "opacity" in change(timed(0, 1), timed(0, 1, opacity=0))
    assert "color_trc" in change(timed(0, 1, color_trc=16), timed(0, 1))
    assert change(encoded(clip(), 20), encoded(clip(), 40)) is None


def test_a_sound_is_played_beside_the_originals(output):
    shown = previews(Accuracy(), output(sound(SOUND)), output(sound(SOUND / 2)))
    for title, gain in (("original", 1), ("variant", 0.5), ("difference", -2)):
        assert np.allclose(soundfile.read(io.BytesIO(shown[title]))[0], gain * SOUND, atol=1e-3)


@pytest.mark.parametrize(
    ("keys", "content"),
    [({"metric": "ssimulacra2"}, picture(PHOTO)), ({"metric": "zimtohrli"}, sound(SOUND)), ({"read": "video"}, clip())],
    ids=["picture", "sound", "video"],
)
def test_without_the_extra_the_error_gives_the_install_command(judge, output, monkeypatch, keys, content):
    monkeypatch.setattr(video, "find_spec", lambda name: None)
    with pytest.raises(BadOutput, match=r"pip install 'looppunch\[media\]'"):
        judge(**keys).validate(output(content))


CODEC = [{"metric": "ssimulacra2", "against": "input", "loss": 2}, {"read": "size", "better": "lower", "bound": "3%"}]


def test_the_error_is_the_greatest_share_of_a_measures_own_limit(judge, output, monkeypatch):
    calls, scored = [], perceptual.errors
    monkeypatch.setattr(perceptual, "errors", lambda *arguments: calls.append(1) or scored(*arguments))
    source, before, after = (picture(each) for each in (PHOTO, PICTURES["slight"][1], PICTURES["banded"][1]))
    judging, reference = judge(measure=CODEC), output(before, source=source)
    lost = SSIMULACRA2["slight"] - SSIMULACRA2["banded"]
    assert judging.error(reference, output(before)) == 0 and not calls
    for _ in range(2):
        assert judging.error(reference, output(after)) == pytest.approx(lost / 2, abs=0.2)
    quality, size = judging.figures(reference, output(after))
    assert (quality.value, quality.limit, size.value, size.limit) == (pytest.approx(lost, abs=0.4), 2, 0, 0.03)
    larger = picture(PICTURES["slight"][1], compress_level=0)
    assert judging.error(reference, output(larger)) == pytest.approx((len(larger) / len(before) - 1) / 0.03)
    assert len(calls) == 2  # the original once, and the one variant whose pixels differ


def test_a_loss_is_in_the_metrics_own_unit(judge, output):
    flat = [picture(np.full((8, 8), grey, np.uint8)) for grey in (100, 101, 110)]
    judging = judge(metric="psnr", against="input", loss=25)
    assert judging.error(output(flat[1], source=flat[0]), output(flat[2])) == pytest.approx(20)
    assert (judging.settings.bound, judging.settings.describe(20)) == (25, "20 dB lost")


def test_a_measure_without_a_limit_takes_the_tables_bound_and_a_stored_table_reads_the_same():
    accuracy = Accuracy.model_validate({"bound": 0.05, "measure": [CODEC[0], {"read": "size"}]})
    assert ([each.limit for each in accuracy.measure], accuracy.bound) == ([2, 0.05], 1)
    assert Accuracy.model_validate(accuracy.model_dump(mode="json", exclude_defaults=True)) == accuracy


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"metric": "ssimulacra2", "bound": 0.9}, "between 1 and 100"),
        ({"metric": "vmaf", "against": "input", "bound": 2}, "loss = 2"),
        ({"metric": "zimtohrli", "bound": 4.5}, "is a distance"),
        ({"metric": "vmaf", "read": "image"}, 'goes with read = "video"'),
        ({"measure": [{"metric": "psnr", "loss": 1}]}, 'goes with against = "input"'),
        ({"measure": [CODEC[0] | {"bound": 0.1}]}, "both `bound` and `loss`"),
        ({"measure": [CODEC[0] | {"weight": 2}]}, "`weight` has no effect"),
        ({"measure": [{"read": "size", "bound": 3}]}, "write 0.03"),
        ({"bound": 0.05, "measure": [{"metric": "ssim"}, {"read": "size", "bound": 0.03}]}, "ssim measure its own"),
    ],
)
def test_a_limit_in_the_wrong_unit_or_place_is_refused(table, message):
    with pytest.raises(ValueError, match=message):
        Accuracy.model_validate(table)


@pytest.mark.parametrize(
    ("source", "written", "limits"),
    [
        (picture(PHOTO), picture(PHOTO, "JPEG"), "ssimulacra2 within 2 lost against the input"),
        (picture(PHOTO), picture(PHOTO // 2, "PPM"), "bound SSIMULACRA 2 90.0"),
        (picture(PHOTO), picture(uniform_filter(PHOTO, (3, 3, 1))), "bound SSIMULACRA 2 90.0"),
        (sound(SOUND), sound(0.9 * SOUND, subtype="PCM_U8"), "zimtohrli, bound 0.001"),
        (picture(PHOTO), picture(PHOTO, "GIF"), "ssimulacra2 within 2 lost against the input"),
        (picture(PHOTO, "PPM"), picture(PHOTO), "max within 1e-12, size within 3.0%"),
        (sound(SOUND), sound(SOUND, "MP3"), "zimtohrli within 0.0005 lost against the input"),
        (None, sound(SOUND), "zimtohrli, bound 0.001"),
        (clip(), encoded(clip(), 30), "vmaf within 1 lost against the input"),
        (None, picture(PHOTO[:4, :4]), "psnr, bound 45.0 dB"),
    ],
    ids=[
        "jpeg",
        "filter",
        "blur to png",
        "gain to 8 bits",
        "palette",
        "lossless",
        "mp3",
        "synthesiser",
        "h264",
        "tiny",
    ],
)
def test_a_table_is_proposed_from_what_the_program_writes(judge, output, source, written, limits):
    run = output(written, source=source)
    proposal = propose(run)
    table = tomllib.loads(render(proposal.table, proposal.notes))["accuracy"]
    assert proposal.notes and not proposal.left
    assert limits in describe(judge(**table), run)[0]
