"""Makes further training inputs from pictures and sounds, where a user has few.

Each is written in its source's format, under looppunch.out/derived, so that a user can run a variant on it too.
"""

import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice, zip_longest
from pathlib import Path

from looppunch.driver.base.files import OUT_NAME, write_whole
from looppunch.driver.build.inputs import Input, file_input
from looppunch.driver.model.settings import SETTINGS

FOLDER = f"{OUT_NAME}/derived"
# Each zoomed crop's left and top edges and its side, as shares of the picture's. The smallest is as smooth as a sky.
CROPS = ((0, 0, 1 / 2), (5 / 8, 5 / 8, 1 / 4), (7 / 16, 7 / 16, 1 / 8))
LARGEST = 64 << 20


def derive_inputs(root: Path, train: Sequence[Input]) -> tuple[Input, ...]:
    """Return as many derived inputs as bring the training inputs to `enough_inputs`, from each source in turn."""
    sources = [_versions(each, root / each.name) for each in train if each.path]
    in_turn = filter(None, chain.from_iterable(zip_longest(*sources)))
    derived = {}
    for name, data in islice(in_turn, max(0, SETTINGS.enough_inputs - len(train))):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        write_whole(root / name, data)
        made = replace(file_input(root, name), is_derived=True)
        derived[made.content] = made
    return tuple(each for content, each in derived.items() if content not in {given.content for given in train})


def _versions(source: Input, path: Path) -> Iterator[tuple[str, bytes]]:
    if path.is_file() and path.stat().st_size < LARGEST:
        for kind, data in chain(_of_picture(path), _of_sound(path)):
            yield f"{FOLDER}/{source.content[:6]}-{kind}/{path.name}", data


def _of_picture(path: Path) -> Iterator[tuple[str, bytes]]:
    from PIL import Image, ImageOps

    with suppress(OSError, ValueError, KeyError, SyntaxError, Image.DecompressionBombError), Image.open(path) as image:
        if Image.registered_extensions().get(path.suffix.lower()) != image.format or getattr(image, "n_frames", 1) > 1:
            return
        width, height = image.size
        versions = {
            f"zoomed-{n}": image.resize(
                image.size, box=(x * width, y * height, (x + side) * width, (y + side) * height)
            )
            for n, (x, y, side) in enumerate(CROPS, 1)
        }
        versions["odd-size"] = image.crop((0, 0, width * 7 // 8 | 1, height * 7 // 8 | 1))
        if image.mode in ("RGB", "RGBA"):
            red, green, blue, *alpha = image.split()
            versions["channels-brg"] = Image.merge(image.mode, (blue, red, green, *alpha))
            versions["channels-gbr"] = Image.merge(image.mode, (green, blue, red, *alpha))
        versions["mirrored"] = ImageOps.mirror(image)
        for kind, version in versions.items():
            version.save(file := io.BytesIO(), image.format, **({"quality": 95} if image.format == "JPEG" else {}))
            yield kind, file.getvalue()


def _of_sound(path: Path) -> Iterator[tuple[str, bytes]]:
    import soundfile

    with suppress(soundfile.SoundFileError, ValueError, TypeError), path.open("rb") as source:
        with soundfile.SoundFile(source) as sound:
            samples, form = sound.read(sound.frames, always_2d=True), (sound.subtype, sound.endian, sound.format)
        versions = {}
        if sound.channels > 1:
            for channel in range(2):
                versions[f"channel-{channel + 1}-silent"] = samples * [n != channel for n in range(sound.channels)]
            versions["swapped-channels"] = samples[:, ::-1]
        versions["odd-length"] = samples[len(samples) // 3 :][: len(samples) // 2 | 1]
        versions["reversed"] = samples[::-1]
        for kind, version in versions.items():
            soundfile.write(file := io.BytesIO(), version, sound.samplerate, *form)
            yield kind, file.getvalue()
