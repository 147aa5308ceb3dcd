"""Stores that are old, too new or damaged."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support import looppunch as command
from support import looppunch_json

import looppunch

RELEASED = Path(__file__).with_name("format-1")  # a project, and the store of its `tune --paper`; never remade


@pytest.fixture
def store(tmp_path):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    (tmp_path / "looppunch.out").mkdir()
    return (tmp_path / "store.sqlite").rename(tmp_path / "looppunch.out/store.sqlite")


def test_a_store_of_format_1_opens_whole(store, tmp_path):
    result = looppunch_json(tmp_path, "report")
    best = next(each for each in result["variants"] if each["id"] == result["best"])
    assert (best["perforations"], best["verdict"]) == (["main.c:8=stride:0.75"], "ok")
    assert len(result["variants"]) == 8
    assert best["speedup"] > 2
    assert looppunch.diff("best", root=tmp_path) == looppunch.diff(loops=best["perforations"], root=tmp_path)
    for variant in result["variants"]:
        assert looppunch.diff(variant["id"], root=tmp_path)


def from_the_future(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")


def someone_elses(path):
    path.unlink()
    with closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TABLE customers (name)")


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (from_the_future, "format 99, from a newer looppunch"),
        (someone_elses, "its tables are not ours"),
        (lambda path: path.write_text("not a database\n" * 100), "is damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "is damaged"),
        (lambda path: path.write_bytes((data := path.read_bytes())[:4096] + bytes(4096) + data[8192:]), "is damaged"),
    ],
    ids=["newer", "foreign", "text", "cut short", "zeroed page"],
)
def test_a_store_that_cannot_be_used_is_explained_and_not_overwritten(harm, message, store, tmp_path):
    harm(store)
    before = store.read_bytes()
    for fresh in (False, True):
        with pytest.raises(looppunch.StoreError, match=message):
            looppunch.tune(root=tmp_path, fresh=fresh)
    assert message in command(tmp_path, "diff", "best", status=2).stderr
    assert store.read_bytes() == before
