"""Signals, budgets, a full disk and a second run lose nothing that was finished."""

import errno
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import threading
from contextlib import closing

import pytest
from holding import eventually, held_tune, holding_project, working_in
from support import LOOPPUNCH, fingerprint, small_project, verdicts, write

import looppunch
from looppunch.driver.base import blobs
from looppunch.driver.base.parallel import in_parallel
from looppunch.driver.storage.store import Store

PLAIN_SUM_ONLY = {"loops": {"include": ["main.c:12"]}}  # every variant is too inaccurate, so Valgrind never starts


def tune(root, **options):
    return json.loads(looppunch.tune(root=root, paper=True, **options).to_json())


def finished(root):
    with closing(sqlite3.connect(root / "looppunch.out/store.sqlite")) as store:
        return set(store.execute("SELECT key FROM measurements"))


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    root = holding_project(tmp_path_factory.mktemp("undisturbed"))
    return tune(root) | {"measurements": len(finished(root))}


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
@pytest.mark.slow
def test_a_killed_run_resumes(name, undisturbed, tmp_path):
    root, number, kept = holding_project(tmp_path / "project"), signal.Signals[name], set()
    before = fingerprint(root)
    for point in ("build", "variant", "memcheck"):
        with held_tune(root, tmp_path, point) as process:
            (os.killpg if name == "SIGINT" else os.kill)(process.pid, number)  # Ctrl-C reaches the whole group
            out, err = process.communicate(timeout=60)
        if name == "SIGKILL":
            eventually(lambda: not working_in(root), 20)
        else:
            assert (process.returncode, json.loads(out)["stopped"]) == (130, "interrupted"), err
            assert "Traceback" not in err
            assert not working_in(root)
        assert fingerprint(root) == before
        assert kept <= (kept := finished(root))
    resumed = tune(root)
    assert (verdicts(resumed), resumed["best"]) == (verdicts(undisturbed), undisturbed["best"])
    assert len(kept) > 8
    assert kept < finished(root)
    assert abs(len(finished(root)) - undisturbed["measurements"]) <= 2  # what idle workers happened to run early
    assert resumed["cost"]["runs"] <= undisturbed["cost"]["runs"] - len(kept) / 2


def test_a_budget_ends_a_stuck_tune(tmp_path, monkeypatch):
    root = holding_project(tmp_path / "project")
    monkeypatch.setenv("HOLD", str(write(tmp_path, {"build": ""})))
    result = tune(root, budget=1)
    assert (result["stopped"], result["best"]) == ("budget", None)
    assert not working_in(root)


@pytest.mark.slow
def test_ctrl_c_ends_with_the_best_confirmed_so_far(tmp_path):
    """The stop comes while the front is being confirmed."""

    class Impatient(looppunch.Progress):
        def stage(self, title, total=None):
            if title.startswith("Timing again"):
                raise KeyboardInterrupt

    result = looppunch.tune(root=small_project(tmp_path), paper=True, progress=Impatient())
    assert result.stopped == "interrupted"
    assert (result.variant(result.best).verdict, result.variant(result.best).checker) == ("ok", "valgrind")
    assert looppunch.diff("best", root=tmp_path).startswith((b"--- ", b"diff "))


@pytest.mark.slow
def test_a_second_run_waits_for_the_first_and_takes_over(undisturbed, tmp_path):
    root = holding_project(tmp_path / "project")
    command, pipes = [*LOOPPUNCH, "tune", "--paper", "--json"], {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with held_tune(root, tmp_path, "memcheck") as first, subprocess.Popen(command, cwd=root, **pipes) as second:
        said, stuck = second.stderr.readline(), first.poll() is None and (root / "looppunch.out/work/trial").exists()
        first.terminate()
        out, _ = second.communicate(timeout=200)
    assert b"waiting" in said
    assert stuck
    assert verdicts(json.loads(out)) == verdicts(undisturbed)


def test_a_full_disk_is_named_and_blames_no_variant(tmp_path, monkeypatch):
    root = small_project(tmp_path)
    put, usage = Store.put_measurement, shutil.disk_usage(root)

    def no_space(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def fills_the_store(store, key, value):
        put(store, key, value)
        store._query("PRAGMA max_page_count = 1")
        put(store, "ballast", bytes(1 << 20))

    def a_write_fails(patch):
        patch.setattr(blobs, "write_whole", no_space)

    def the_build_fails(patch):
        patch.setenv("CPATH", str(write(tmp_path / "looppunch.out/full", {"math.h": "#error no space\n"})))
        patch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=0))

    def the_store_fills(patch):
        patch.setattr(Store, "put_measurement", fills_the_store)

    for trouble in (a_write_fails, the_build_fails, the_store_fills):
        with monkeypatch.context() as patch, pytest.raises(looppunch.StoreError, match="is full"):
            trouble(patch)
            tune(root, config=PLAIN_SUM_ONLY)
    kept = finished(root)
    assert set(verdicts(tune(root, config=PLAIN_SUM_ONLY)).values()) == {"too-inaccurate"}
    assert kept
    assert kept < finished(root)


def test_an_edited_source_or_input_never_gets_an_old_answer(tmp_path):
    """Each edit keeps the file's size and time."""
    root, seen = small_project(tmp_path), []
    for name, old, new in [("a.txt", "", ""), ("a.txt", "0.1", "2.1"), ("main.c", "2 + cos", "9 + cos")]:
        status = (root / name).stat()
        (root / name).write_text((root / name).read_text().replace(old, new))
        os.utime(root / name, ns=(status.st_atime_ns, status.st_mtime_ns))
        errors = {each["error"] for each in tune(root, config=PLAIN_SUM_ONLY)["variants"]}
        assert errors.isdisjoint(seen)
        seen += errors
    os.utime(root / "main.c")
    assert tune(root, config=PLAIN_SUM_ONLY)["cost"]["runs"] <= 4  # two stored errors are measured again


def test_a_signal_while_work_is_being_handed_out_aborts_what_has_started():
    aborted = threading.Event()

    class Interrupted(list):
        def __iter__(self):
            yield self[0]
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        in_parallel(lambda _: aborted.wait(5), Interrupted([1, 2]), 2, aborted.set)
    assert aborted.is_set()
