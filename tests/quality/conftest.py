"""Outputs made from text, bytes or arrays, and a judge that runs real commands."""

import io
import itertools
import subprocess

import numpy as np
import pytest
from PIL import Image

from looppunch.driver.model.accuracy import Accuracy, Measure
from looppunch.driver.quality.judge import Judge
from looppunch.driver.quality.output import Output
from looppunch.driver.quality.readers import read_file


def as_bytes(content):
    if isinstance(content, str | bytes):
        return content.encode() if isinstance(content, str) else content
    buffer = io.BytesIO()
    if isinstance(content, Image.Image):
        content.save(buffer, "PNG")
    else:
        np.save(buffer, content)
    return buffer.getvalue()


@pytest.fixture
def output(tmp_path):
    """One run's output: a file called "out", or a dict of files. None stands for a file that was not written."""
    runs = itertools.count()

    def make(content, *, stdout="", source=None):
        folder = tmp_path / f"run {next(runs)}"
        folder.mkdir()
        files = content if isinstance(content, dict) else {"out": content}
        for name, each in {**files, "stdout": stdout, "it's the $input": source}.items():
            if each is not None:
                (folder / name).write_bytes(as_bytes(each))
        given = None if source is None else folder / "it's the $input"
        return Output(tuple(folder / name for name in files), tuple(files), folder / "stdout", given)

    return make


@pytest.fixture
def judge(tmp_path):
    def run(words):
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=False)
        return done.returncode, done.stdout, done.stderr

    return lambda **table: Judge(Accuracy.model_validate(table), run)


@pytest.fixture
def error(judge, output):
    return lambda original, variant, **table: judge(**table).error(output(original), output(variant))


@pytest.fixture
def read(output):
    """What a measure takes from the original's output, as nested lists."""
    return lambda content, **keys: read_file(output(content).files[0], Measure(**keys), strict=True).values.tolist()
