"""Stores that are too new or damaged, read-only, or on a network file system."""

import sqlite3
from contextlib import closing

import pytest
from released import released_project
from support import looppunch as command

import looppunch


@pytest.fixture
def store(tmp_path):
    return released_project(tmp_path) / "looppunch.out/store.sqlite"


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
