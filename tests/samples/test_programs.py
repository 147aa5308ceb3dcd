"""The samples and the benchmark programs build, repeat, and are measured by their own configs."""

import io
import shutil
import struct
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from looppunch.driver.model.config import load_config
from looppunch.driver.quality.judge import Judge
from looppunch.driver.quality.output import BadOutput, Output

ROOT = Path(__file__).parents[2]
SAMPLES = sorted(path.parent.name for path in ROOT.glob("samples/*/looppunch.toml"))
PROGRAMS = sorted(path.parent.name for path in ROOT.glob("benchmarks/programs/*/looppunch.toml"))


class Project:
    def __init__(self, name, root):
        self.root = root
        if name in SAMPLES:
            shutil.copytree(ROOT / "samples" / name, root, dirs_exist_ok=True)
            subprocess.run(["make", "-B", "CFLAGS=-O2 -Wall -Wextra -Werror"], cwd=root, check=True)
        else:
            subprocess.run([sys.executable, ROOT / "benchmarks/programs/prepare.py", name, root], check=True)
            subprocess.run(["make", "CFLAGS=-O0"], cwd=root, check=True)  # the quickest for one build and one run
        self.config = load_config(root)
        self.judge = Judge(self.config.accuracy, self.command)
        self.input = min(root.glob("train/*"))
        self.reference = self.run("reference")

    def command(self, words):
        done = subprocess.run(words, cwd=self.root, capture_output=True, text=True, check=False)
        return done.returncode, done.stdout, done.stderr

    def output(self, name):
        return Output((self.root / name,), self.config.output or ("stdout",), self.root / name, self.input)

    def run(self, name, source=None):
        words = [word.format(input=source or self.input, output=name) for word in self.config.words]
        done = subprocess.run(words, cwd=self.root, capture_output=True, check=False)
        assert (done.returncode, done.stderr) == (0, b"")
        if not self.config.output:
            (self.root / name).write_bytes(done.stdout)
        return self.output(name)

    def error_after(self, change):
        (self.root / "changed").write_bytes(change(self.reference.files[0].read_bytes()))
        return self.judge.error(self.reference, self.output("changed"))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return cache(lambda name: Project(name, tmp_path_factory.mktemp(name)))


@pytest.mark.parametrize("name", SAMPLES + PROGRAMS)
def test_a_program_builds_and_its_config_reads_its_output_and_names_no_loop(project, name):
    built = project(name)
    assert built.judge.validate(built.reference)
    assert built.config.loops.include == built.config.loops.exclude == ()
    inputs = [list((built.root / folder).iterdir()) for folder in ("train", "test", "unseen")]
    assert list(map(len, inputs)) == [3, 2, 3]
    assert len({path.read_bytes() for paths in inputs for path in paths}) == 8
    with pytest.raises(BadOutput):
        built.error_after(lambda content: content[: len(content) // 2])


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_repeats_and_its_measure_fails_the_answer_to_another_input(project, name):
    built = project(name)
    assert built.run("again").files[0].read_bytes() == built.reference.files[0].read_bytes()
    accuracy = built.config.accuracy
    wrong = built.run("wrong", sorted(built.root.glob("train/*"))[1])
    assert built.judge.error(built.reference, wrong) > 2 * accuracy.to_error(accuracy.bound)


def test_a_placement_with_two_cells_on_one_site_is_refused(project):
    with pytest.raises(BadOutput, match="no site of its own"):
        project("anneal").error_after(lambda content: content.splitlines(True)[0] + content)


def test_a_png_must_keep_its_pixels_and_its_checksums(project):
    def recoded(content, flip):
        pixels, buffer = np.array(Image.open(io.BytesIO(content))), io.BytesIO()
        pixels[-1, -1, -1] ^= flip
        Image.fromarray(pixels).save(buffer, "PNG", compress_level=0)
        return buffer.getvalue()

    png = project("png")
    assert png.error_after(lambda content: recoded(content, 0)) > 0.1
    with pytest.raises(BadOutput, match="pixels differ"):
        png.error_after(lambda content: recoded(content, 1))
    with pytest.raises(BadOutput, match="CRC"):
        png.error_after(lambda content: content[:-1] + b"\0")


def test_the_texture_score_agrees_with_pillows_decoder(project):
    dxt = project("dxt")
    source = Image.open(dxt.input)
    header = struct.pack("<4s7I44x2I4s40x", b"DDS ", 124, 0, source.height, source.width, 0, 0, 0, 32, 4, b"DXT1")
    decoded = Image.open(io.BytesIO(header + dxt.reference.files[0].read_bytes())).convert("RGB")
    expected = np.sqrt(np.mean((np.asarray(decoded, float) - np.asarray(source)) ** 2))
    assert float(dxt.command(["./score", dxt.input, "reference"])[1]) == pytest.approx(expected, rel=1e-5)
