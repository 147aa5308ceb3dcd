"""Limits where a thread, and every process that it starts, may write. Linux's Landlock needs no privileges for that.

The supervisor loads this file by its path, so it imports nothing of looppunch.
"""

import ctypes
import glob
import os
import struct
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

T = TypeVar("T")

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
ASK_VERSION, PATH_BENEATH, PR_SET_NO_NEW_PRIVS = 1, 1, 38
WRITE_FILE, TRUNCATE = 1 << 1, 1 << 14
CHANGE_FOLDER = (1 << 14) - (1 << 4)  # to remove, make, link and rename entries
FIRST_WITH_RENAME, FIRST_WITH_TRUNCATE = 2, 3  # versions, of Linux 5.19 and 6.2
DEVICES = ("null", "zero", "full", "*random", "tty", "ptmx", "pts", "dri", "kfd", "nvidia*")

_libc = ctypes.CDLL(None, use_errno=True)


@cache
def version() -> int:
    """Return the kernel's version of Landlock, or 0 if it has none that a build can live with."""
    found: int = _libc.syscall(CREATE_RULESET, None, ctypes.c_size_t(0), ASK_VERSION)
    return found if found >= FIRST_WITH_RENAME else 0


@cache
def _system_paths() -> list[str]:
    return ["/proc", *(path for name in DEVICES for path in glob.glob(f"/dev/{name}"))]


def confined(writable: Iterable[str] | None, work: Callable[[], T]) -> T:
    """Return `work`, done on a thread of its own. What it starts may write only there; with None, anywhere."""

    def restricted() -> T:
        if writable is not None and version():
            _restrict_thread(writable)
        return work()

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(restricted).result()


def _restrict_thread(writable: Iterable[str]) -> None:
    """Deny every write but those to these files and folders, and to harmless devices. It cannot be undone."""
    of_files = WRITE_FILE | (TRUNCATE if version() >= FIRST_WITH_TRUNCATE else 0)
    handled = struct.pack("=Q", of_files | CHANGE_FOLDER)
    ruleset = _checked(_libc.syscall(CREATE_RULESET, handled, ctypes.c_size_t(len(handled)), 0))
    try:
        for path in filter(os.path.exists, [*writable, *_system_paths()]):
            place = os.open(path, os.O_PATH)
            rights = of_files | (CHANGE_FOLDER if os.path.isdir(path) else 0)
            status = _libc.syscall(ADD_RULE, ruleset, PATH_BENEATH, struct.pack("=Qi", rights, place), 0)
            os.close(place)
            _checked(status)
        _checked(_libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
        _checked(_libc.syscall(RESTRICT_SELF, ruleset, 0))
    finally:
        os.close(ruleset)


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), "Landlock")
    return result
