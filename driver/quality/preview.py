"""Small PNGs of an image output for the report: the original, the variant, and where they differ."""

import io

import numpy as np
from PIL import Image

from looppunch.driver.model.accuracy import Accuracy, Measure
from looppunch.driver.quality.output import BadOutput, Output
from looppunch.driver.quality.readers import read_file
from looppunch.driver.quality.reading import Floats

LONGEST_SIDE = 640
DIFFERENCE_GAIN = 4  # A fixed gain, unlike stretching to the largest difference, keeps variants comparable.


def previews(settings: Accuracy, reference: Output, output: Output) -> dict[str, bytes] | None:
    """Return PNGs by title for the first output that is an image of the same size in both runs, if any."""
    measured = [measure.file for measure in settings.measures if measure.file]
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
        return {title: _png(picture / peak) for title, picture in pictures.items()}
    return None


def _png(picture: Floats) -> bytes:
    samples = np.rint(255 * picture.clip(0, 1)).astype(np.uint8)
    image = Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples)
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.BOX)
    encoded = io.BytesIO()
    image.save(encoded, "PNG")
    return encoded.getvalue()
