"""The released store and saved variant are read whole, through the public API and the command line alone."""

import base64
import csv
import gzip
import io
import json
import re
import sqlite3
import subprocess
from contextlib import closing

import pytest
from released import RELEASE, released_project
from support import looppunch as command
from support import looppunch_json

import looppunch


def documents(kind):
    with closing(sqlite3.connect(f"{(RELEASE / 'store.sqlite').as_uri()}?immutable=1", uri=True)) as db:
        return dict(db.execute("SELECT name, value FROM documents WHERE kind = ? ORDER BY rowid", [kind]))


LAST = json.loads(documents("result").popitem()[1])
VARIANTS = {each["id"]: each for each in LAST["variants"]}
BEST = VARIANTS[LAST["best"]]


@pytest.fixture
def root(tmp_path):
    return released_project(tmp_path / "project")


def only_fields_of(old, new):
    """`new` without the fields that have been added since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: only_fields_of(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list):
        return [only_fields_of(*pair) for pair in zip(old, new, strict=True)]
    return new


def test_the_json_report_has_every_stored_figure(root):
    assert len(LAST["front"]) > 1
    assert LAST["also"]
    assert only_fields_of(LAST, looppunch_json(root, "report")) == LAST


def test_the_csv_report_has_every_variant_of_every_bound(root):
    rows = csv.DictReader(io.StringIO(looppunch.report("csv", root=root)))
    assert [(row["id"], row["verdict"], row["error"] and float(row["error"])) for row in rows] == [
        (each["id"], each["verdict"], "" if each["error"] is None else each["error"])
        for result in (LAST, *LAST["also"])
        for each in result["variants"]
    ]


@pytest.mark.parametrize("form", ["table", "md"])
def test_the_reports_for_reading_have_the_front_and_the_best(root, form):
    text = command(root, "report", "--format", form).stdout
    assert f"Best: {BEST['id']}, {BEST['speedup']:.2f}×" in text
    assert [name for name in LAST["front"] if name not in text] == []


def test_the_page_has_every_variant_and_its_stored_diff(root):
    (packed,) = re.findall(r"H4sI[\w+/=]{1000,}", looppunch.report("html", root=root))
    data = json.loads(gzip.decompress(base64.b64decode(packed)))
    assert [each["id"] for each in data["results"][0]["variants"]] == list(VARIANTS)
    stored = {name: diff.decode() for name, diff in documents("diff").items() if name in VARIANTS}
    assert BEST["id"] in stored
    assert stored.items() <= data["diffs"].items()


def test_show_explains_every_variant_and_loop(root):
    for variant in LAST["variants"]:
        assert only_fields_of(variant, looppunch.show(variant["id"], root=root).facts) == variant
    for candidate in LAST["candidates"]:
        assert looppunch.show(candidate["loop"], root=root).facts["share"] == candidate["share"]


def test_a_stored_id_gives_the_diff_of_its_perforations(root):
    for name in LAST["front"]:
        assert looppunch.diff(name, root=root) == looppunch.diff(loops=VARIANTS[name]["perforations"], root=root) != b""


def printed(tree):
    subprocess.run(["cc", "-O1", "main.c", "-o", "../program", "-lm"], cwd=tree, check=True)
    return map(float, subprocess.check_output(["../program", "a.txt"], cwd=tree).split()[1::2])


@pytest.mark.parametrize("name", ["best", "fast.json"])
def test_the_generated_tree_has_the_stored_error(root, name):
    tree = looppunch.generate(name, output="../fast", root=root).folder
    error = sum(abs(1 - fast / exact) for fast, exact in zip(printed(tree), printed(root), strict=True)) / 2
    assert error == pytest.approx(BEST["error"], rel=1e-4)


@pytest.mark.parametrize("name", [pytest.param("best", marks=pytest.mark.slow), "fast.json"])
def test_check_finds_the_stored_error_again_after_the_loops_have_moved(root, name):
    if name == "fast.json":
        (root / "looppunch.out/store.sqlite").unlink()
    (root / "main.c").write_text("\n" + (root / "main.c").read_text())
    checked = looppunch_json(root, "check", name)
    assert (checked["id"], checked["bound"], checked["holds"]) == (BEST["id"], 0.1, True)
    assert checked["errors"]["a.txt"] == pytest.approx(BEST["error"], rel=1e-4)
