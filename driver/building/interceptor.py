"""Compiles templates/driver/intercept.c, and gives the environment that puts it to work."""

import os
import shutil
import sys
import threading
from functools import cached_property
from importlib.resources import files
from pathlib import Path

from looppunch.driver.building.blobs import digest
from looppunch.driver.errors import MissingToolError
from looppunch.driver.processes.runner import Runner


def host_compiler() -> str:
    for name in ("cc", "gcc", "clang"):
        if path := shutil.which(name):
            return path
    raise MissingToolError("no C compiler is on PATH. Install one: apt-get install gcc (or dnf install gcc)")


def driver_text(name: str) -> str:
    return files("looppunch.templates").joinpath("driver", name).read_text()


class Interceptor:
    def __init__(self, home: Path, root: Path, blobs: Path, runner: Runner) -> None:
        self._home = home
        self._runner = runner
        self._lock = threading.Lock()
        self._places = {"LOOPPUNCH_ROOT": str(root), "LOOPPUNCH_HOME": str(home), "LOOPPUNCH_BLOBS": str(blobs)}

    @property
    def _library(self) -> str:
        with self._lock:
            return self._built

    @cached_property
    def _built(self) -> str:
        text = driver_text("intercept.c")
        library = self._home / "cache" / f"intercept-{digest(text.encode())[:12]}-{os.uname().machine}.so"
        if not library.exists():
            source = self._home / "work" / "intercept.c"
            source.write_text(text)
            argv = [host_compiler(), "-O1", "-w", "-shared", "-fPIC", str(source), "-o", f"{source}.so", "-ldl"]
            status, _, complaint = self._runner.capture(argv, self._home)
            if status:
                raise MissingToolError(
                    f"{argv[0]} cannot build a small shared library. Install the C library's headers: "
                    f"apt-get install libc6-dev\n{complaint}"
                )
            os.replace(f"{source}.so", library)
        if " " in str(library) or ":" in str(library):  # LD_PRELOAD has no way to quote these
            return f"/proc/{os.getpid()}/fd/{os.open(library, os.O_RDONLY)}"
        return str(library)

    def guarding(self) -> dict[str, str]:
        """Variables that keep a command's writes out of the user's tree."""
        return self._places | {
            "LD_PRELOAD": f"{self._library} {os.environ.get('LD_PRELOAD', '')}".strip(),
            "ASAN_OPTIONS": f"verify_asan_link_order=0:{os.environ.get('ASAN_OPTIONS', '')}",
        }

    def wrapping(self, plan: Path) -> dict[str, str]:
        """Variables that also send every compiler call through wrapper.py."""
        return self.guarding() | {
            "LOOPPUNCH_PLAN": str(plan),
            "LOOPPUNCH_PYTHON": sys.executable,
            "LOOPPUNCH_WRAPPER": str(Path(__file__).with_name("wrapper.py")),
            "CCACHE_DISABLE": "1",
            "LSAN_OPTIONS": "detect_leaks=0",  # a generator that the build compiles and runs may leak
        }
