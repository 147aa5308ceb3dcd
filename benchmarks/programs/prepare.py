"""Assemble a complete project around real library code: `python benchmarks/programs/prepare.py NAME DEST`.

Each folder here holds a program's own files. The library comes from Debian's libstb-dev, the fonts from Debian
too, and the photos from scikit-image's installed files, so none is committed and nothing is downloaded. Inputs go to
train/, test/ and unseen/; the config lists the first two, and only the benchmark reads the third.
"""

import argparse
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image

HERE = Path(__file__).resolve().parent
STB = Path("/usr/include/stb")
FONT_FOLDER = Path("/usr/share/fonts/truetype")
FOLDERS = ("train",) * 3 + ("test",) * 2 + ("unseen",) * 3

SLICES = ("0.37", "3.81", "7.52", "12.19", "21.66", "33.43", "47.28", "58.74")
PHOTOS = (
    *("astronaut.png", "coffee.png", "rocket.jpg"),
    *("motorcycle_left.png", "retina.jpg"),
    *("chelsea.png", "ihc.png", "hubble_deep_field.jpg"),
)
FONTS = (
    *("dejavu/DejaVuSans", "dejavu/DejaVuSerif-Bold", "liberation/LiberationSerif-Regular"),
    *("dejavu/DejaVuSansMono", "liberation/LiberationSans-Bold"),
    *("dejavu/DejaVuSerif", "liberation/LiberationMono-Regular", "liberation/LiberationSans-Italic"),
)
FONT_PACKAGES = {"dejavu": "fonts-dejavu-core", "liberation": "fonts-liberation"}
LONGEST_SIDE = 768
LARGE_WIDTH, LARGE_HEIGHT = 1536, 1024


class Missing(Exception):
    """Something that a program needs is not installed. The message says how to get it."""


@dataclass(frozen=True)
class Program:
    headers: tuple[str, ...]
    sources: Sequence[str]  # one for each of FOLDERS
    write_input: Callable[[str, Path], None]  # turns a source into an input file in a folder


def installed(path: Path, package: str) -> Path:
    if not path.exists():
        raise Missing(f"{path} is missing; install it with: sudo apt-get install {package}")
    return path


def _write_slice(depth: str, folder: Path) -> None:
    (folder / f"slice-{depth}.txt").write_text(f"{depth}\n")


def _write_font(name: str, folder: Path) -> None:
    shutil.copy(installed(FONT_FOLDER / f"{name}.ttf", FONT_PACKAGES[name.partition("/")[0]]), folder)


def load_photo(name: str, longest_side: int = LONGEST_SIDE) -> Image.Image:
    package = find_spec("skimage")
    if package is None or package.origin is None:
        raise Missing("the photos come from scikit-image; install it with: pip install scikit-image")
    with Image.open(Path(package.origin).parent / "data" / name) as image:
        photo = image.convert("RGB")
    photo.thumbnail((longest_side, longest_side), Image.Resampling.LANCZOS)
    return photo


def _write_photo(name: str, folder: Path) -> None:
    load_photo(name).save((folder / name).with_suffix(".ppm"))


def _write_megapixel_photo(name: str, folder: Path) -> None:
    photo = load_photo(name, longest_side=2000)
    scale = (1e6 / photo.width / photo.height) ** 0.5
    size = round(scale * photo.width), round(scale * photo.height)
    photo.resize(size, Image.Resampling.LANCZOS).save((folder / name).with_suffix(".ppm"))


def _write_large_photo(name: str, folder: Path) -> None:
    """The photo is mirrored out to the larger size, since enlarging it would smooth away its detail."""
    photo = load_photo(name)
    margins = ((0, LARGE_HEIGHT - photo.height), (0, LARGE_WIDTH - photo.width), (0, 0))
    Image.fromarray(np.pad(np.asarray(photo), margins, "symmetric")).save((folder / name).with_suffix(".ppm"))


_PROGRAMS = {
    "terrain": Program(("stb_perlin.h",), SLICES, _write_slice),
    "png": Program(("stb_image_write.h",), PHOTOS, _write_megapixel_photo),
    "sdf": Program(("stb_truetype.h",), FONTS, _write_font),
    "resize": Program(("stb_image_resize.h",), PHOTOS, _write_large_photo),
    "dxt": Program(("stb_dxt.h",), PHOTOS, _write_large_photo),
    "smooth": Program((), PHOTOS, _write_photo),
}
PROGRAMS = (*_PROGRAMS, "resize-40db", "dxt-40db")  # what follows the hyphen names another config


def prepare(name: str, dest: Path) -> None:
    """Write the project `name` into `dest`, which is created if need be."""
    name, _, config = name.partition("-")
    program = _PROGRAMS[name]
    headers = [installed(STB / header, "libstb-dev") for header in program.headers]
    shutil.copytree(HERE / name, dest, dirs_exist_ok=True)
    if config:
        (dest / f"{config}.toml").replace(dest / "looppunch.toml")
    for header in (HERE / "pnm.h", *headers):
        shutil.copy(header, dest)
    for folder, source in zip(FOLDERS, program.sources, strict=True):
        (dest / folder).mkdir(exist_ok=True)
        program.write_input(source, dest / folder)


def main() -> None:
    parser = argparse.ArgumentParser(description="Assemble a project around real library code.")
    parser.add_argument("name", choices=PROGRAMS)
    parser.add_argument("dest", type=Path)
    arguments = parser.parse_args()
    try:
        prepare(arguments.name, arguments.dest)
    except Missing as error:
        parser.exit(4, f"{error}\n")


if __name__ == "__main__":
    main()
