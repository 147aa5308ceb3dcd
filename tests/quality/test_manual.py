"""docs/quality.md names everything that the table takes, and its examples hold."""

import re
import tomllib
from pathlib import Path
from typing import get_args

import pytest

from looppunch.driver.model.accuracy import Accuracy, Metric, Read

MANUAL = (Path(__file__).parents[2] / "docs/quality.md").read_text()


def test_every_key_reader_and_metric_is_described():
    assert [
        name for name in (*Accuracy.model_fields, *get_args(Read), *get_args(Metric)) if f"`{name}`" not in MANUAL
    ] == []


def test_every_example_is_a_valid_table():
    examples = re.findall(r"```toml\n(.*?)```", MANUAL, re.DOTALL)
    assert examples
    for example in examples:
        assert Accuracy.model_validate(tomllib.loads(example)["accuracy"]) != Accuracy()


def test_the_printed_forms_are_read_as_the_table_says(read):
    rows = re.findall(r"^\| `([^`]+)` \| ((?:[-\d.e]+|nan|-?inf|, )+) \|$", MANUAL, re.MULTILINE)
    assert len(rows) >= 4
    for printed, numbers in rows:
        assert read(printed) == pytest.approx([float(number) for number in numbers.split(",")], nan_ok=True)
