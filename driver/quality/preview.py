"""What the report shows or plays of an output: the original, the variant, their difference, and the worst region."""

import io
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from looppunch.driver.model.accuracy import Accuracy, Measure
from looppunch.driver.model.region import Region
from looppunch.driver.quality import video
from looppunch.driver.quality.baseline import Baseline
from looppunch.driver.quality.output import BadOutput, Output
from looppunch.driver.quality.readers import read_file, reader_for
from looppunch.driver.quality.reading import Floats, Reading
from looppunch.driver.quality.regions import worst_region

LONGEST_SIDE = 800
ZOOM = 8
CLIP_SECONDS = 5
DIFFERENCE_GAIN = 4  # A fixed gain, unlike stretching to the largest difference, keeps variants comparable.


def shown_output(settings: Accuracy, reference: Output) -> tuple[str, Measure] | None:
    """Return the first output that can be seen or heard, and how to read it."""
    for name in dict.fromkeys([*(each.file for each in settings.measures if each.file), *reference.names]):
        if (read := reader_for(reference.file(name))) in ("image", "audio", "video"):
            return name, Measure(read=read, metric="psnr")
    return None


def previews(settings: Accuracy, reference: Output, output: Output, region: Region | None = None) -> dict[str, bytes]:
    """Return PNG or FLAC files by title, and a caption; nothing if the outputs cannot be set side by side."""
    if shown := shown_output(settings, reference):
        name, measure = region.file if region else shown[0], shown[1]
        with suppress(BadOutput, OSError):
            pair = [read_file(run.file(name), measure) for run in (reference, output)]
            caption = ""
            if measure.read == "video":
                frame = region.box[0][0] if region else int(np.argmax(Baseline(pair[0], measure).errors(pair[1])[1:]))
                pixels = (video.frame_in_colour(run.file(name), frame) for run in (reference, output))
                pair, region, caption = [Reading(each, "", peak=255) for each in pixels], None, f"frame {frame}"
            baseline = Baseline(pair[0], measure)
            original, variant = (each.values for each in baseline.aligned(pair[1]))
            box = (region or worst_region(baseline, pair[1])).box
            if measure.is_sound:
                return _clips(original, variant, pair[0].rate, box[0][0])
            if len(box) == 2:
                return _pictures(original / baseline.peak, variant / baseline.peak, box) | {"caption": caption.encode()}
    return {}


def _clips(original: NDArray[Any], variant: NDArray[Any], rate: int, worst: int) -> dict[str, bytes]:
    import soundfile

    start = max(0, min(worst - CLIP_SECONDS * rate // 2, len(original) - CLIP_SECONDS * rate))
    channels = np.sort(np.abs(original - variant).sum(axis=0).argsort()[-2:])
    before, after = (each[start : start + CLIP_SECONDS * rate, channels] for each in (original, variant))
    clips = {"caption": f"{start / rate:.1f} to {(start + len(before)) / rate:.1f} s".encode()}
    form = "FLAC" if rate < 1 << 16 else "WAV"
    for title, clip in ("original", before), ("variant", after), ("difference", DIFFERENCE_GAIN * (after - before)):
        soundfile.write(file := io.BytesIO(), clip.clip(-1, 1), rate, "PCM_16", format=form)
        clips[title] = file.getvalue()
    return clips


def _pictures(before: Floats, after: Floats, box: tuple[tuple[int, int], ...]) -> dict[str, bytes]:
    (top, bottom), (left, right) = box
    difference = _image(DIFFERENCE_GAIN * np.abs(before - after).max(axis=2, keepdims=True)).convert("RGB")
    ImageDraw.Draw(difference).rectangle((left - 3, top - 3, right + 2, bottom + 2), None, "red", 3)
    images = {"original": _image(before), "variant": _image(after), "difference": difference}
    for title in ("original", "variant"):
        close = images[title].crop((left, top, right, bottom))
        images[f"{title} region"] = close.resize((ZOOM * close.width, ZOOM * close.height), Image.Resampling.NEAREST)
    return {title: _png(image) for title, image in images.items()}


def _image(picture: Floats) -> Image.Image:
    samples = np.rint(255 * np.nan_to_num(picture).clip(0, 1)).astype(np.uint8)
    return Image.fromarray(samples[..., 0] if samples.shape[2] < 3 else samples[..., :3])


def _png(image: Image.Image) -> bytes:
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.BOX)
    image.save(encoded := io.BytesIO(), "PNG", compress_level=3)
    return encoded.getvalue()
