"""Stores that are too new or damaged, read-only, or on a network file system."""

import errno
import fcntl
import os
import shutil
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


def test_the_released_store_needs_no_shared_memory_and_loses_nothing_in_its_log(store, tmp_path):
    """The log is as a killed tune leaves it. A folder in the place of the -shm file makes WAL fail, as on NFS."""
    with closing(sqlite3.connect(shutil.copy(store, tmp_path / "killed"))) as db:
        db.execute("UPDATE documents SET value = CAST(replace(value, 'means', 'logged') AS BLOB) WHERE kind = 'result'")
        db.commit()
        shutil.copy(tmp_path / "killed-wal", f"{store}-wal")
    os.mkdir(f"{store}-shm")
    report = looppunch.report("md", root=tmp_path)
    assert "Loop perforation of logged" in report
    assert looppunch.diff("best", root=tmp_path)
    assert looppunch.report("md", root=tmp_path) == report
    with closing(sqlite3.connect(store)) as db:
        assert db.execute("PRAGMA journal_mode").fetchone() == ("delete",)


def test_locks_follow_the_rule_of_nfs(store, tmp_path, monkeypatch):
    real, taken = fcntl.flock, []

    def nfs_flock(file, operation):
        access = fcntl.fcntl(file, fcntl.F_GETFL) & os.O_ACCMODE
        if (operation & ~fcntl.LOCK_NB, access) in ((fcntl.LOCK_EX, os.O_RDONLY), (fcntl.LOCK_SH, os.O_WRONLY)):
            raise OSError(errno.EBADF, os.strerror(errno.EBADF))
        taken.append(operation)
        real(file, operation)

    monkeypatch.setattr(fcntl, "flock", nfs_flock)
    assert not looppunch.build(["best"], root=tmp_path).failures
    assert fcntl.LOCK_SH in taken


def test_a_file_system_without_locks_is_named_with_the_remedy(store, tmp_path, monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    monkeypatch.setattr(fcntl, "flock", no_locks)
    with pytest.raises(looppunch.StoreError, match="gives no file locks"):
        looppunch.tune(root=tmp_path)


def test_missing_locks_are_named_also_to_a_reader(store, tmp_path, monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    (store.parent / ".gitignore").touch()
    monkeypatch.setattr(fcntl, "lockf", no_locks)
    with pytest.raises(looppunch.StoreError, match="gives no file locks"):
        looppunch.report(root=tmp_path)
