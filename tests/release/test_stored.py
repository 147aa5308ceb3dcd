"""What each release stored, saved or patched is read whole, through the public API and the command line alone."""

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
from released import RELEASE, SECOND, released_project
from support import best_of, looppunch_json, write
from support import looppunch as command

import looppunch
from looppunch.rewriter.applied import read_applied


def documents(root, kind):
    with closing(sqlite3.connect(f"{(root / 'looppunch.out/store.sqlite').as_uri()}?immutable=1", uri=True)) as db:
        return dict(db.execute("SELECT name, value FROM documents WHERE kind = ? ORDER BY rowid", [kind]))


@pytest.fixture(params=[RELEASE, SECOND], ids=["first", "second"])
def root(tmp_path, request):
    return released_project(tmp_path / "project", request.param)


@pytest.fixture
def last(root):
    return json.loads(documents(root, "result").popitem()[1])


@pytest.fixture
def best(last):
    return best_of(last)


def only_fields_of(old, new):
    """`new` without the fields that have been added since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: only_fields_of(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list):
        return [only_fields_of(*pair) for pair in zip(old, new, strict=True)]
    return new


def test_the_json_report_has_every_stored_figure(root, last):
    assert len(last["front"]) > 1
    assert last["also"]
    assert only_fields_of(last, looppunch_json(root, "report")) == last


def test_the_csv_report_has_every_variant_of_every_bound(root, last):
    rows = csv.DictReader(io.StringIO(looppunch.report("csv", root=root)))
    assert [(row["id"], row["verdict"], row["error"] and float(row["error"])) for row in rows] == [
        (each["id"], each["verdict"], "" if each["error"] is None else each["error"])
        for result in (last, *last["also"])
        for each in result["variants"]
    ]


@pytest.mark.parametrize("form", ["table", "md"])
def test_the_reports_for_reading_have_the_front_and_the_best(root, last, best, form):
    text = command(root, "report", "--format", form).stdout
    assert f"Best: {best['id']}, {best['speedup']:.2f}×" in text
    assert [name for name in last["front"] if name not in text] == []


def test_the_page_has_every_variant_and_its_stored_diff(root, last, best):
    (packed,) = re.findall(r"H4sI[\w+/=]{1000,}", looppunch.report("html", root=root))
    data = json.loads(gzip.decompress(base64.b64decode(packed)))
    assert [each["id"] for each in data["results"][0]["variants"]] == [each["id"] for each in last["variants"]]
    variants = {each["id"] for each in last["variants"]}
    stored = {name: diff.decode() for name, diff in documents(root, "diff").items() if name in variants}
    assert best["id"] in stored
    assert stored.items() <= data["diffs"].items()


def test_show_explains_every_variant_and_loop(root, last):
    for variant in last["variants"]:
        assert only_fields_of(variant, looppunch.show(variant["id"], root=root).facts) == variant
    for candidate in last["candidates"]:
        assert looppunch.show(candidate["loop"], root=root).facts["share"] == candidate["share"]


def test_a_stored_id_gives_the_diff_of_its_perforations(root, last):
    variants = {each["id"]: each for each in last["variants"]}
    for name in last["front"]:
        assert looppunch.diff(name, root=root) == looppunch.diff(loops=variants[name]["perforations"], root=root) != b""


def printed(tree):
    subprocess.run(["cc", "-O1", "main.c", "-o", "../program", "-lm"], cwd=tree, check=True)
    return map(float, subprocess.check_output(["../program", "a.txt"], cwd=tree).split()[1::2])


@pytest.mark.parametrize("name", ["best", "fast.json"])
def test_the_generated_tree_has_the_stored_error(root, best, name):
    tree = looppunch.generate(name, output="../fast", root=root).folder
    error = sum(abs(1 - fast / exact) for fast, exact in zip(printed(tree), printed(root), strict=True)) / 2
    assert error == pytest.approx(best["error"], rel=1e-4)


@pytest.mark.parametrize("name", ["best", "fast.json"])
@pytest.mark.slow
def test_check_finds_the_stored_error_again_after_the_loops_have_moved(root, best, name):
    if name == "fast.json":
        (root / "looppunch.out/store.sqlite").unlink()
    (root / "main.c").write_text("\n" + (root / "main.c").read_text())
    checked = looppunch_json(root, "check", name)
    assert (checked["id"], checked["bound"], checked["holds"]) == (best["id"], 0.1, True)
    assert checked["errors"]["a.txt"] == pytest.approx(best["error"], rel=1e-4)


def test_a_store_with_variants_that_are_withdrawn_is_still_reported(tmp_path):
    root = released_project(tmp_path, SECOND)
    with closing(sqlite3.connect(root / "looppunch.out/store.sqlite")) as db, db:
        db.execute("UPDATE documents SET value = CAST(replace(CAST(value AS TEXT), '+scale', '+adapt:0.1') AS BLOB)")
    assert all("+adapt:0.1" in looppunch.report(form, root=root) for form in ("json", "csv", "md"))
    assert "+adapt:0.1" in looppunch.show("best", root=root).facts["perforations"][1]
    assert "<html" in looppunch.report("html", root=root)


ORIGINAL, PATCHED = ((SECOND / name).read_bytes() for name in ("original.c", "patched.c"))
EDITS = (
    "5=once 8=cap:2@search 13=drop-last:0.25 17=stride:0.75+adapt:0.1 20=stride:0.5+fill 26=stride:0.5+scale 27=else"
)


def test_a_patched_tree_is_read_with_the_rate_that_it_now_has():
    applied = read_applied("main.c", PATCHED.replace(b"CAP_MAIN_8 2", b"CAP_MAIN_8 5"))
    assert [str(each) for each in applied.perforations] == [f"main.c:{e}" for e in EDITS.replace(":2@", ":5@").split()]


@pytest.mark.parametrize("selection", [{"variant": "applied", "reverse": True}, {"loops": ["main.c:13=0.5"]}])
def test_a_patched_tree_is_undone_or_patched_anew_though_an_edit_is_withdrawn(tmp_path, selection):
    root, clean = write(tmp_path / "patched", {"main.c": PATCHED}), write(tmp_path / "clean", {"main.c": ORIGINAL})
    for tree in (root, clean) if "loops" in selection else (root,):
        subprocess.run(["git", "apply"], cwd=tree, input=looppunch.diff(**selection, root=tree), check=True)
    assert (root / "main.c").read_bytes() == (clean / "main.c").read_bytes()


@pytest.mark.parametrize(("name", "text"), [("applied", PATCHED), ("adapt.json", ORIGINAL)], ids=["patched", "saved"])
def test_an_edit_that_is_withdrawn_is_not_written_again(tmp_path, name, text):
    root = write(tmp_path, {"main.c": text, "adapt.json": (SECOND / "adapt.json").read_bytes()})
    with pytest.raises(looppunch.UsageError, match=r"\+adapt.*\+fill"):
        looppunch.diff(name, plain=True, root=root)
