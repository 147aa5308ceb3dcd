"""A small process that runs commands for the driver, and ends all their descendants even if the driver is killed.

It reads one JSON request a line and answers each with one JSON line. It is a subreaper in a session of its own:
whatever a command forks, detaches or orphans stays its descendant, and no signal meant for the driver reaches it.
When its input closes, which is also what a killed driver looks like, it ends every descendant and exits.

This file runs as a script, and imports nothing of looppunch but landlock.py, by its path.
"""

import contextlib
import ctypes
import glob
import json
import os
import resource
import runpy
import select
import signal
import subprocess
import sys
import time
from typing import Any

LANDLOCK = runpy.run_path(os.path.join(os.path.dirname(__file__), "landlock.py"))
PR_SET_CHILD_SUBREAPER = 36
ADDR_NO_RANDOMIZE = 0x40000
FIRST_POLL = 0.02
POLL_EVERY = 0.05
SHUTDOWN = 0.3
ENDED = 16  # so many ended processes count as one, since each holds an id until it is waited for
TICK, PAGE = 1 / os.sysconf("SC_CLK_TCK"), os.sysconf("SC_PAGE_SIZE")


def end_descendants() -> None:
    while True:
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return
        family = descendants(os.getpid())
        for number in (signal.SIGSTOP, signal.SIGKILL):  # stopped first, so that none forks a successor
            for pid in family:
                with contextlib.suppress(OSError):
                    os.kill(pid, number)
        time.sleep(0.001)


def descendants(pid: int) -> list[int]:
    """Return all descendants from the kernel's lists; psutil would disturb a timing by reading every process."""
    if not os.path.exists("/proc/thread-self/children"):
        import psutil

        return [process.pid for process in psutil.Process(pid).children(recursive=True)]
    family = [pid]
    for parent in family:
        for path in glob.glob(f"/proc/{parent}/task/*/children"):
            with contextlib.suppress(OSError), open(path) as file:
                family += map(int, file.read().split())
    return family[1:]


class Usage:
    """The most that samples have seen of a command's processes."""

    def __init__(self) -> None:
        self.memory, self.processes, self.threads, self.ignores_children = 0, 0, 1, False
        self.cpu: dict[int, float] = {}  # by process
        self.queued: dict[int, float] = {}  # the seconds in which each was ready, and had no core

    def sample(self, family: list[int]) -> None:
        memory = alive = 0
        for pid in family:
            with contextlib.suppress(OSError, IndexError):
                with open(f"/proc/{pid}/stat", "rb") as file:
                    fields = [b"", b"", b"", *file.read().rpartition(b")")[2].split()]  # numbered as in proc(5)
                memory += int(fields[24]) * PAGE
                alive += fields[3] != b"Z" or int(fields[20]) > 1
                self.threads = max(self.threads, int(fields[20]))
                self.ignores_children |= bool(int(fields[33]) >> signal.SIGCHLD - 1 & 1)
                self.cpu[pid] = (int(fields[14]) + int(fields[15])) * TICK
                with open(f"/proc/{pid}/schedstat", "rb") as file:
                    self.queued[pid] = int(file.read().split()[1]) / 1e9
        self.memory, self.processes = max(self.memory, memory), max(self.processes, alive, len(family) // ENDED)


def start(request: dict[str, Any]) -> tuple[subprocess.Popen[bytes], float]:
    """Return the process, and when it began."""

    def spawn() -> tuple[subprocess.Popen[bytes], float]:
        if request["fixed_addresses"]:  # this lasts as long as the thread
            ctypes.CDLL(None).personality(ADDR_NO_RANDOMIZE)
        soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
        if request["output"] and (soft < 0 or request["output"] < soft):
            resource.setrlimit(resource.RLIMIT_FSIZE, (request["output"], hard))
        try:
            began = time.perf_counter()
            child = subprocess.Popen(
                request["argv"],
                cwd=request["cwd"],
                env=request["env"],
                stdin=stdin,
                stdout=stdout,
                stderr=stdout if request["stderr"] == request["stdout"] else stderr,
                start_new_session=True,
            )
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))
        return child, began

    if (writable := request["writable"]) is not None:
        request["env"]["LOOPPUNCH_WRITABLE"] = "".join(f"{os.path.realpath(path)}\n" for path in writable)
    with (
        open(request["stdin"] or os.devnull, "rb") as stdin,
        open(request["stdout"], "wb") as stdout,
        open(request["stderr"], "wb") as stderr,
    ):
        started: tuple[subprocess.Popen[bytes], float] = LANDLOCK["confined"](writable, spawn)
    return started


def supervise(request: dict[str, Any], wakeup: int, parent: int) -> dict[str, Any]:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    try:
        child, began = start(request)
    except OSError as error:
        return {"errno": error.errno, "filename": error.filename}
    stopped, usage, next_poll = None, Usage(), FIRST_POLL
    while not stopped and not os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        elapsed = time.perf_counter() - began
        if elapsed >= request["seconds"]:
            stopped = "time"
        elif elapsed >= next_poll:
            usage.sample(descendants(os.getpid()))
            next_poll = elapsed + POLL_EVERY
            stopped = next((name for name in ("memory", "processes") if 0 < request[name] < getattr(usage, name)), None)
        else:
            ready = select.select([wakeup, 0], [], [], min(next_poll, request["seconds"]) - elapsed)[0]
            if 0 in ready or os.getppid() != parent:
                sys.exit()
            if ready:
                os.read(wakeup, 4096)
    wall = time.perf_counter() - began
    usage.sample([child.pid])
    if child.poll() in (-signal.SIGTERM, -signal.SIGKILL):
        time.sleep(SHUTDOWN)  # if all of a batch job is being ended, we are next, and the command is not to blame
    if stopped:
        with contextlib.suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()
    end_descendants()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    if child.returncode == -signal.SIGXFSZ:
        stopped = "output"
    seen = sum(usage.cpu.values())  # the kernel adds up only the children that were waited for
    return {
        "status": child.returncode,
        "stopped": stopped,
        "wall": wall,
        "cpu": max(cpu, seen),
        "memory": usage.memory,
        "threads": usage.threads,
        "processes": usage.processes,
        "waited": max(0, wall - cpu - sum(usage.queued.values())),
        "loses_cpu": usage.ignores_children or seen > cpu + TICK,
    }


def main() -> None:
    parent = os.getppid()
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    wakeup, write_end = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(write_end, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        for line in sys.stdin:
            print(json.dumps(supervise(json.loads(line), wakeup, parent)), flush=True)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        end_descendants()


if __name__ == "__main__":
    main()
