"""Small PNGs of an image output for the report: the original, the variant, where they differ, and the worst region."""

import io

import numpy as np
from PIL import Image, ImageDraw

from looppunch.driver.model.accuracy import Accuracy, Measure
from looppunch.driver.model.region import Region
from looppunch.driver.quality.output import BadOutput, Output
from looppunch.driver.quality.readers import read_file
from looppunch.driver.quality.reading import Floats

LONGEST_SIDE = 640
ZOOM = 8
DIFFERENCE_GAIN = 4  # A fixed gain, unlike stretching to the largest difference, keeps variants comparable.


def previews(
    settings: Accuracy, reference: Output, output: Output, region: Region | None = None
) -> dict[str, bytes] | None:
    """Return PNGs by title for the first output that is an image of the same size in both runs, if any."""
    measured = [region.file] if region else [measure.file for measure in settings.measures if measure.file]
    for name in dict.fromkeys([*measured, *reference.names]):
        try:
            original, variant = (read_file(run.file(name), Measure(read="image")) for run in (reference, output))
        except (BadOutput, OSError):
            continue
        if original.values.shape != variant.values.shape:
            continue
        before, after = (np.nan_to_num(r.values.astype(np.float64), posinf=0, neginf=0) for r in (original, variant))
        peak = original.peak or float(np.abs(before).max()) or 1.0
        difference = DIFFERENCE_GAIN * np.abs(before - after).max(axis=2, keepdims=True)
        pictures = {"original": before, "variant": after, "difference": difference}
        images = {title: _image(picture / peak) for title, picture in pictures.items()}
        if region and len(region.box) == 2:
            (top, bottom), (left, right) = region.box
            images["difference"] = images["difference"].convert("RGB")
            ImageDraw.Draw(images["difference"]).rectangle((left - 3, top - 3, right + 2, bottom + 2), None, "red", 3)
            for title in ("original", "variant"):
                close = images[title].crop((left, top, right, bottom))
                images[f"{title} region"] = close.resize(
                    (ZOOM * close.width, ZOOM * close.height), Image.Resampling.NEAREST
                )
        return {title: _png(image) for title, image in images.items()}
    return None


def _image(picture: Floats) -> Image.Image:
    samples = np.rint(255 * picture.clip(0, 1)).astype(np.uint8)
    return Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples)


def _png(image: Image.Image) -> bytes:
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.BOX)
    encoded = io.BytesIO()
    image.save(encoded, "PNG")
    return encoded.getvalue()
