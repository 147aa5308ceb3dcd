"""Assembles a project of the corpus: Debian's source package, the files in its folder here, and 80 inputs.

No file of the package is changed. The inputs are independent, seeded draws from one population. The config lists the
50 in given/, and only the benchmark reads the 30 in unseen/.
"""

import itertools
import json
import re
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from debian_sources import fetch_source
from PIL import Image
from programs.prepare import installed
from scipy.signal import resample_poly
from scipy.spatial import Delaunay

HERE = Path(__file__).resolve().parent
GIVEN, UNSEEN = 50, 30

TEXT_BYTES = 40_000
PHOTO_SIZE, TEXTURE_SIZE = (768, 576), (256, 256)
NATURE = Path("/usr/share/backgrounds/mate/nature")
OPENCV = Path("/usr/share/doc/opencv-doc/examples/data")
OPENCV_PHOTOS = (
    *("aero1.jpg", "aero3.jpg", "aloeL.jpg", "apple.jpg", "baboon.jpg", "board.jpg", "building.jpg", "butterfly.jpg"),
    *("chicky_512.png", "fruits.jpg", "graf1.png", "home.jpg", "leuvenA.jpg", "messi5.jpg", "orange.jpg"),
    *("rubberwhale1.png", "squirrel_cls.jpg", "starry_night.jpg"),
)
MUSIC = Path("/usr/share/scummvm/drascula/audio")
CLIP_SECONDS, SAMPLE_RATE = 2, 48_000
FEWEST_POINTS, MOST_POINTS = 25_000, 45_000


@dataclass(frozen=True)
class Project:
    draw: Callable[[np.random.Generator, Path], None]  # writes one input, at a path that lacks its suffix
    run: str  # the config's, with {effort} for the program's own settings
    efforts: Sequence[str]  # the first is the config's, and the others do less work
    shared_files: Sequence[Path] = ()


def _pick(chance: np.random.Generator, paths: Sequence[Path]) -> Path:
    return paths[chance.integers(len(paths))]


def _draw_text(chance: np.random.Generator, stem: Path) -> None:
    modules = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    text = _pick(chance, [each for each in modules if each.stat().st_size > TEXT_BYTES]).read_bytes()
    start = chance.integers(len(text) - TEXT_BYTES)
    stem.with_suffix(".txt").write_bytes(text[start : start + TEXT_BYTES])


def _draw_photo(chance: np.random.Generator, stem: Path, size: tuple[int, int] = PHOTO_SIZE) -> None:
    photos = sorted(installed(NATURE, "mate-backgrounds").glob("*.jpg"))
    photos += [installed(OPENCV / name, "opencv-doc") for name in OPENCV_PHOTOS]
    with Image.open(_pick(chance, photos)) as photo:
        width = chance.uniform(0.6, 1) * min(photo.width, photo.height * size[0] / size[1])
        height = width * size[1] / size[0]
        left, top = chance.uniform(0, photo.width - width), chance.uniform(0, photo.height - height)
        box = left, top, left + width, top + height
        crop = photo.convert("RGB").resize(size, Image.Resampling.LANCZOS, box)
    crop.save(stem.with_suffix(".ppm"))


def _draw_clip(chance: np.random.Generator, stem: Path, seconds: int = CLIP_SECONDS) -> None:
    tracks = sorted(installed(MUSIC, "drascula-music").glob("*.ogg"))
    with soundfile.SoundFile(
        _pick(chance, [each for each in tracks if soundfile.info(each).duration > seconds])
    ) as track:
        frames = seconds * track.samplerate
        track.seek(int(chance.integers(track.frames - frames)))
        samples = resample_poly(track.read(frames), SAMPLE_RATE, track.samplerate)
    soundfile.write(stem.with_suffix(".wav"), samples.clip(-1, 1), SAMPLE_RATE, "PCM_16")


def _draw_graph(chance: np.random.Generator, stem: Path) -> None:
    """The Delaunay graph of random points in a cube, in METIS's format, which counts vertices from 1."""
    points = chance.random((chance.integers(FEWEST_POINTS, MOST_POINTS), 3))
    starts, others = Delaunay(points).vertex_neighbor_vertices
    numbers = (others + 1).tolist()
    lines = [" ".join(map(str, sorted(numbers[start:end]))) for start, end in itertools.pairwise(starts)]
    stem.with_suffix(".graph").write_text("\n".join([f"{len(points)} {len(others) // 2}", *lines, ""]))


PROJECTS = {
    "zopfli": Project(_draw_text, "./zopfli {effort} -c {input}", ["--i15", "--i5", "--i2", "--i1"]),
    "libwebp": Project(
        _draw_photo,
        "build-release/cwebp -quiet {effort} -q 75 {input} -o {output}",
        [f"-m {n}" for n in range(6, -1, -1)],
    ),
    "lame": Project(
        _draw_clip, "frontend/lame --quiet {effort} -b 128 {input} {output}", [f"-q {n}" for n in (0, 2, 3, 5, 7, 9)]
    ),
    "metis": Project(
        _draw_graph,
        "sh partition.sh {input} {output} {effort}",
        [*(f"-niter={n}" for n in (10, 4, 2, 1)), "-ctype=rm"],
    ),
    "libimagequant": Project(
        _draw_photo,
        "./quantise {input} {output} {effort}",
        [str(n) for n in range(1, 11)],
        [HERE.parent / "programs/pnm.h"],
    ),
    "flac": Project(
        _draw_clip,
        "build-release/src/flac/flac -s {effort} -f {input} -o {output}",
        ["-8 -e -p", *(f"-{n}" for n in (8, 6, 5, 4, 3, 2))],
    ),
}
CPP_PROJECTS = {
    "soundtouch": Project(
        partial(_draw_clip, seconds=30),
        "build-release/soundstretch {input} {output} -tempo=-20 {effort}",
        ["", "-quick"],
    ),
    "libsquish": Project(
        partial(_draw_photo, size=TEXTURE_SIZE), "./roundtrip {input} {output} {effort}", ["cluster", "range"]
    ),
}
ALL_PROJECTS = PROJECTS | CPP_PROJECTS


def prepare(name: str, dest: Path, given: int = GIVEN, seed: int = 0) -> str:
    """Write the project as the new folder `dest`, and return the version of its package."""
    project = ALL_PROJECTS[name]
    version = fetch_source(name, dest)
    for path in (*(HERE / name).iterdir(), HERE / "measure.py", *project.shared_files):
        shutil.copy(path, dest)
    config = dest / "looppunch.toml"  # measure.py needs packages that the python3 on PATH may lack
    config.write_text(config.read_text().replace("python3 measure.py", f"{shlex.quote(sys.executable)} measure.py"))
    for number in range(given + UNSEEN):
        folder = dest / ("given" if number < given else "unseen")
        folder.mkdir(exist_ok=True)
        project.draw(np.random.default_rng([seed, number]), folder / f"{number:02}")
    return version


def list_options(name: str, root: Path) -> None:
    """Put the program's own settings under [options] in its config."""
    project, path = ALL_PROJECTS[name], root / "looppunch.toml"
    config = re.sub(r"(?m)^run = .*", f'run = "{project.run}"', path.read_text())
    path.write_text(f"{config}\n[options]\neffort = {json.dumps(project.efforts)}\n")
