"""Assembles a project of the corpus: Debian's source package, the files in its folder here, and seven inputs.

No file of the package is changed. The config lists train/ and test/, and only the benchmark reads unseen/.
"""

import itertools
import shutil
import subprocess
import sysconfig
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from debian_sources import fetch_source
from PIL import Image, ImageOps
from programs.prepare import PHOTOS, installed, load_photo
from scipy.spatial import Delaunay

HERE = Path(__file__).resolve().parent
FOLDERS = ("train",) * 3 + ("test",) * 2 + ("unseen",) * 2

MODULES = ("argparse", "difflib", "tarfile", "inspect", "pydoc", "doctest", "subprocess")
TEXT_BYTES = 60_000
PHOTO_SIZE = (768, 576)
MUSIC = Path("/usr/share/games/frozen-bubble/snd")
CLIPS = (  # a track, and the second at which the clip starts
    *("frozen-mainzik-1p@30", "frozen-mainzik-2p@40", "introzik@50"),
    *("frozen-mainzik-1p@140", "introzik@110"),
    *("frozen-mainzik-2p@120", "frozen-mainzik-1p@240"),
)
CLIP_SECONDS = 2
SEEDS = ("1", "2", "3", "4", "5", "6", "7")
POINTS = 40_000


@dataclass(frozen=True)
class Project:
    sources: Sequence[str]  # one for each of FOLDERS
    write_input: Callable[[str, Path], None]  # turns a source into an input file in a folder
    efforts: Sequence[str]  # the program's own settings that do less work than the config's `run`
    effort_run: str  # `run`, with %s for one of those
    shared_files: Sequence[Path] = ()


def _write_text(module: str, folder: Path) -> None:
    text = Path(sysconfig.get_path("stdlib"), f"{module}.py").read_bytes()
    (folder / f"{module}.txt").write_bytes(text[:TEXT_BYTES])


def _write_photo(name: str, folder: Path) -> None:
    photo = ImageOps.fit(load_photo(name, longest_side=2000), PHOTO_SIZE, Image.Resampling.LANCZOS)
    photo.save((folder / name).with_suffix(".ppm"))


def _write_clip(clip: str, folder: Path) -> None:
    track, _, start = clip.partition("@")
    source = installed(MUSIC / f"{track}.ogg", "frozen-bubble-data")
    command = ["sox", "-R", source, "-b", "16", folder / f"{track}-{start}.wav", "trim", start, str(CLIP_SECONDS)]
    subprocess.run(command, check=True, capture_output=True)


def _write_graph(seed: str, folder: Path) -> None:
    """The Delaunay graph of random points in a cube, in METIS's format, which counts vertices from 1."""
    starts, others = Delaunay(np.random.default_rng(int(seed)).random((POINTS, 3))).vertex_neighbor_vertices
    lines = [" ".join(map(str, sorted(others[start:end] + 1))) for start, end in itertools.pairwise(starts)]
    (folder / f"mesh-{seed}.graph").write_text("\n".join([f"{POINTS} {len(others) // 2}", *lines, ""]))


PROJECTS = {
    "zopfli": Project(MODULES, _write_text, [f"--i{n}" for n in range(1, 15)], "./zopfli %s -c {input}"),
    "libwebp": Project(
        PHOTOS[:7],
        _write_photo,
        [f"-m {n}" for n in range(6)],
        "build-release/cwebp -quiet %s -q 75 {input} -o {output}",
    ),
    "lame": Project(
        CLIPS, _write_clip, [f"-q {n}" for n in range(1, 10)], "frontend/lame --quiet %s -b 128 {input} {output}"
    ),
    "metis": Project(SEEDS, _write_graph, [f"-niter={n}" for n in range(1, 10)], "sh partition.sh {input} {output} %s"),
    "libimagequant": Project(
        PHOTOS[:7],
        _write_photo,
        [str(n) for n in range(2, 11)],
        "./quantise {input} {output} %s",
        [HERE.parent / "programs/pnm.h"],
    ),
}


def prepare(name: str, dest: Path) -> str:
    """Write the project as the new folder `dest`, and return the version of its package."""
    project = PROJECTS[name]
    version = fetch_source(name, dest)
    for path in (*(HERE / name).iterdir(), HERE / "measure.py", *project.shared_files):
        shutil.copy(path, dest)
    for folder, source in zip(FOLDERS, project.sources, strict=True):
        (dest / folder).mkdir(exist_ok=True)
        project.write_input(source, dest / folder)
    return version
