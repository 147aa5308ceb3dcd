"""A real scheduler and worker processes on loopback, each worker with a folder of its own."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
from dataclasses import replace

import psutil
import pytest
from holding import eventually, held_tune, holding_project, working_in
from support import fingerprint, verdicts, write

import looppunch
from looppunch.driver.base.blobs import Blobs
from looppunch.driver.build.build_dir import BuildSpec
from looppunch.driver.execute import cluster
from looppunch.driver.execute.cluster import MESSAGE_BYTES, DaskScheduler, Worker, messages
from looppunch.driver.execute.worker import HOST_LOCK, tools

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Notes(looppunch.Progress):
    text = ""

    def say(self, message):
        self.text += message + "\n"


class Dask:
    def __init__(self, folder, stack):
        self.folder, self._stack = folder, stack
        self.scheduler = self._start("scheduler", "scheduler", "--port", "0", "--scheduler-file", "address.json")
        self.address = eventually(self._address)

    def _address(self):
        with contextlib.suppress(OSError, ValueError):
            return json.loads((self.folder / "scheduler/address.json").read_text())["address"]

    def _start(self, name, kind, *options, **env):
        place = self.folder / name
        place.mkdir()
        command = [sys.executable, "-m", f"distributed.cli.dask_{kind}", *LOOPBACK, *options]
        env = os.environ | {"HOLD": str(self.folder)} | env
        with (place / "log").open("w") as log:
            process = subprocess.Popen(command, cwd=place, env=env, stdout=log, stderr=log)
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process

    def worker(self, name, *more, **env):
        options = [self.address, "--no-nanny", "--nthreads", "1", "--local-directory", str(self.folder / name)]
        process = self._start(name, "worker", *options, *more, **env)
        eventually(lambda: "Registered to" in (self.folder / name / "log").read_text())
        return process

    def programs(self, name):
        """What runs in the worker's copies of the tree."""
        return [each for each in working_in(self.folder / name) if "/work/trial/" in each.info["cwd"]]


@pytest.fixture
def dask(tmp_path):
    with contextlib.ExitStack() as stack:
        yield Dask(tmp_path, stack)


@pytest.mark.slow
def test_a_worker_is_killed_midway_and_the_verdicts_are_the_local_ones(dask, tmp_path):
    local = json.loads(looppunch.tune(root=holding_project(tmp_path / "local"), paper=True).to_json())
    workers, root = {name: dask.worker(name) for name in ("one", "two")}, holding_project(tmp_path / "project")
    before = fingerprint(root)
    with held_tune(root, tmp_path, "variant", "--scheduler", dask.address) as tune:
        (victim,) = eventually(lambda: [name for name in workers if len(dask.programs(name)) == 2])
        assert subprocess.call(["flock", "-xn", f"{HOST_LOCK}.lock", "true"]) == 1  # no timing could start now
        workers.pop(victim).kill()
        out, err = tune.communicate(timeout=300)
    result = json.loads(out)
    assert tune.returncode == 0, err
    assert (verdicts(result), result["best"]) == (verdicts(local), local["best"])
    assert "Using 2 workers" in err
    assert "was lost" in err
    assert "Traceback" not in err
    assert result["cost"]["valgrind_runs"] > 0
    assert fingerprint(root) == before
    eventually(lambda: not working_in(tmp_path / victim), 20)
    ((name, survivor),) = workers.items()
    eventually(lambda: working_in(tmp_path / name) == [psutil.Process(survivor.pid)], 20)


@pytest.mark.slow
def test_nothing_outlives_a_killed_driver_and_a_lost_scheduler_is_reported(dask, tmp_path):
    worker, root = dask.worker("one"), holding_project(tmp_path / "project")
    with held_tune(root, tmp_path, "variant", "--scheduler", dask.address) as tune:
        assert dask.programs("one")
        tune.kill()
    eventually(lambda: not psutil.Process(worker.pid).children() and not dask.programs("one"), 20)
    (outpost,) = tmp_path.glob("one/*/*/looppunch-*")  # no deeper: those folders vanish while a glob reads them
    eventually(lambda: not (outpost / "work").exists(), 20)

    with held_tune(root, tmp_path, "variant", "--scheduler", dask.address) as tune:
        dask.scheduler.kill()
        _, err = tune.communicate(timeout=100)
    assert tune.returncode == 2
    assert "has gone away" in err
    assert "Traceback" not in err
    eventually(lambda: not dask.programs("one"), 60)


@pytest.mark.slow
def test_a_batch_is_built_on_the_workers_that_are_fit_for_it(dask, tmp_path):
    root, notes = holding_project(tmp_path / "project"), Notes()
    config = (root / "looppunch.toml").read_text().replace("; cc", "; grep -q end huge.bin && cc")
    write(root, {"looppunch.toml": config})
    with (root / "huge.bin").open("wb") as huge:
        huge.seek(65 << 20)
        huge.write(b"end")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/cc").symlink_to(shutil.which("clang"))
    dask.worker("odd", PATH=f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    with pytest.raises(looppunch.MissingToolError, match=r"no worker .* can be used.*its cc is .*clang"):
        looppunch.build(loops=["main.c:8=0.5"], root=root, scheduler=dask.address)

    dask.worker("fit")
    batch = looppunch.build(loops=["main.c:12=once"], root=root, scheduler=dask.address, progress=notes)
    assert "is left out: its cc is" in notes.text
    assert "Using 1 worker " in notes.text
    assert b"total 2.995" in subprocess.check_output([batch.folder / batch.variants[0].binaries[0], root / "a.txt"])
    (sent,) = (path for path in tmp_path.glob("fit/*/*/*/cache/blobs/*") if path.stat().st_size > 65 << 20)
    assert not sent.is_symlink()
    inode = sent.stat().st_ino
    assert not looppunch.build(loops=["main.c:8=0.5"], root=root, scheduler=dask.address).failures
    assert sent.stat().st_ino == inode


def test_a_worker_needs_the_same_looppunch_and_compiler_and_valgrind():
    here = tools(["cc"])
    assert here.shortfall(here) is None
    assert "looppunch 0.0.1" in replace(here, release="0.0.1").shortfall(here)
    assert "cc is missing" in replace(here, compilers={"cc": None}).shortfall(here)
    assert "no Valgrind" in replace(here, has_valgrind=False).shortfall(here)


def test_a_job_goes_to_the_worker_that_built_it_and_a_timing_to_an_idle_host(monkeypatch):
    monkeypatch.setattr(cluster, "DaskClient", str)
    placer, here, build_spec = DaskScheduler("unused", Notes()), tools([]), BuildSpec((("main.c", "edit"),))
    for name in "abc":
        placer._workers[name] = Worker(name, 8, tools=replace(here, host=name), ready=True)
    placer._workers["c"].built.add(build_spec)
    assert [placer._take(build_spec, is_timing).address for is_timing in (False, True, True, True)] == list("cabc")


def test_messages_are_bounded_and_hold_every_blob_whole(tmp_path):
    blobs = Blobs(tmp_path)
    contents = [bytes(MESSAGE_BYTES), b"", b"small", os.urandom(MESSAGE_BYTES + 7)]
    sent = list(messages(blobs, names := [blobs.put(each) for each in contents]))
    assert max(sum(len(piece.data) for piece in parcel) for parcel in sent) == MESSAGE_BYTES
    pieces = [piece for parcel in sent for piece in parcel]
    assert [b"".join(piece.data for piece in pieces if piece.name == name) for name in names] == contents
    assert [piece.name for piece in pieces if piece.is_last] == names


def test_an_unreachable_scheduler_is_an_error_before_anything_is_built(tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{deaf.getsockname()[1]}", "nonsense://", str(tmp_path / "absent.json")):
            with pytest.raises(looppunch.UsageError, match="no Dask scheduler answers at"):
                looppunch.tune(root=holding_project(tmp_path), scheduler=address)
    assert not list(tmp_path.glob("looppunch.out/cache/objects/*"))


def test_without_dask_the_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(looppunch.MissingToolError, match=r"looppunch\[dask\]"):
        looppunch.tune(root=holding_project(tmp_path), scheduler=str(tmp_path / "scheduler.json"))


@pytest.mark.slow
def test_a_paused_worker_is_named_and_not_waited_for_without_end(dask, tmp_path, monkeypatch):
    dask.worker("one", "--memory-limit", "20MB")
    eventually(lambda: "Pausing worker" in (tmp_path / "one/log").read_text())
    monkeypatch.setattr(cluster, "MOST_WAIT", 1)
    notes = Notes()
    with pytest.raises(looppunch.LooppunchError, match="has had no worker"):
        looppunch.tune(root=holding_project(tmp_path / "project"), scheduler=dask.address, progress=notes)
    assert "Dask has paused worker" in notes.text
