"""Runs commands within limits, each under a supervisor process (see supervisor.py)."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from looppunch.driver.base.cost import charge
from looppunch.driver.base.errors import Cancelled
from looppunch.driver.base.files import tail


@dataclass(frozen=True)
class Limits:
    """What a command and all its descendants may use. Zero means no limit.

    `fixed_addresses` is for the sanitizers, which fail at random where addresses are widely randomised.
    """

    seconds: float = 3600
    memory: int = 0
    output: int = 0
    processes: int = 0
    writable: tuple[str, ...] | None = None  # the only files and folders that it may write; None for any
    fixed_addresses: bool = False


@dataclass(frozen=True)
class Finished:
    status: int
    stopped: Literal["time", "memory", "output", "processes"] | None
    wall: float
    cpu: float
    memory: int
    threads: int
    processes: int = 1
    waited: float = 0  # seconds in which it neither ran nor was ready to
    loses_cpu: bool = False  # `cpu` may leave out children, as one of its processes does not wait for them

    @property
    def ok(self) -> bool:
        return self.status == 0 and not self.stopped

    def describe(self) -> str:
        if self.stopped == "time":
            return f"was still running after {self.wall:.1f} s, its time limit"
        if self.stopped:
            return f"went past its limit on {self.stopped}"
        if self.status >= 0:
            return f"exited with status {self.status}"
        try:
            return f"was ended by {signal.Signals(-self.status).name} ({signal.strsignal(-self.status)})"
        except ValueError:
            return f"was ended by signal {-self.status}"


class Runner:
    """Thread-safe. `cancel` ends every command under way and refuses new ones."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._lock = threading.Lock()
        self._idle: list[subprocess.Popen[bytes]] = []
        self._all: list[subprocess.Popen[bytes]] = []
        self._cancelled = False

    def run(
        self,
        argv: Sequence[str],
        *,
        cwd: Path,
        env: Mapping[str, str],
        stdout: Path,
        stderr: Path,
        limits: Limits,
        stdin: Path | None = None,
    ) -> Finished:
        """Run a command, with `stdout` and `stderr` opened as a shell's `>` does. Raise OSError if it cannot start."""
        request = {"argv": argv, "cwd": cwd, "env": dict(env), "stdin": stdin, "stdout": stdout, "stderr": stderr}
        supervisor = self._take()
        assert supervisor.stdin and supervisor.stdout
        try:
            os.sched_setaffinity(supervisor.pid, os.sched_getaffinity(0))  # the calling thread's cores
            supervisor.stdin.write(json.dumps(request | asdict(limits), default=os.fspath).encode() + b"\n")
            supervisor.stdin.flush()
            answer = json.loads(supervisor.stdout.readline())
        except (OSError, ValueError):
            raise Cancelled from None
        with self._lock:
            self._idle.append(supervisor)
        if "errno" in answer:
            raise OSError(answer["errno"], os.strerror(answer["errno"]), answer["filename"])
        charge(answer["cpu"])
        return Finished(**answer)

    def capture(
        self,
        argv: Sequence[str],
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        limits: Limits | None = None,
    ) -> tuple[int, str, str]:
        """Return the status, stdout and stderr of a tool. One that cannot start has status 127, as in a shell."""
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            out, err = Path(folder, "out"), Path(folder, "err")
            env = {**(env or os.environ), "TMPDIR": folder}  # where a killed compiler's files are cleared away
            try:
                done = self.run(
                    argv, cwd=cwd or self._scratch, env=env, stdout=out, stderr=err, limits=limits or Limits()
                )
            except (FileNotFoundError, PermissionError) as error:
                return 127, "", f"{argv[0]}: {error.strerror}"
            complaint = tail(err) + (f"\n{argv[0]} {done.describe()}" if done.stopped else "")
            return done.status, out.read_text(errors="replace"), complaint

    def check(self) -> None:
        """Raise Cancelled once `cancel` has been called."""
        if self._cancelled:
            raise Cancelled

    def cancel(self) -> None:
        with self._lock:
            self._cancelled = True
            supervisors, self._all = self._all, []
        for supervisor in supervisors:
            with contextlib.suppress(OSError):
                assert supervisor.stdin
                supervisor.stdin.close()
        for supervisor in supervisors:
            supervisor.wait()

    def _take(self) -> subprocess.Popen[bytes]:
        with self._lock:
            self.check()
            if self._idle:
                return self._idle.pop()
            supervisor = subprocess.Popen(
                [sys.executable, "-P", str(Path(__file__).with_name("supervisor.py"))],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            self._all.append(supervisor)
            return supervisor
