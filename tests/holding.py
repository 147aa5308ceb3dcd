"""A project that stops at a chosen point of a tune, so that a test can strike exactly there."""

import contextlib
import os
import subprocess
import time
from pathlib import Path

import psutil
from support import COUNTED_CONFIG, LOOPPUNCH, MEAN_AND_SUM, small_project

# $HOLD names a folder. The first process to reach a point that has a file there renames it to "reached", and waits.
# The variable's name is split so that looppunch does not see it, and key its results on it.
HOLD = """\
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
static void hold(int is_variant) {
    char from[4096], to[4096];
    const char *folder = getenv("HO" "LD"), *preload = getenv("LD_PRELOAD");
    if (!folder || !is_variant) return;
    sprintf(from, "%s/%s", folder, preload && strstr(preload, "memcheck") ? "memcheck" : "variant");
    sprintf(to, "%s/reached", folder);
    if (!rename(from, to)) signal(SIGTERM, SIG_IGN), fork(), setsid(), sleep(600);
}
"""
SOURCE = MEAN_AND_SUM.replace("#include <stdio.h>", '#include "hold.h"').replace(
    "    printf(", "    hold(count != 30000);\n    printf("
)
BUILD = 'test -n \\"$HOLD\\" && mv $HOLD/build $HOLD/reached && sleep 600; cc'
CONFIG = COUNTED_CONFIG.replace('"cc', '"' + BUILD) + '[limits]\ntime = "10m"\n[tree]\nwritable = "FOLDER"\n'


def holding_project(root):
    (small_project(root, SOURCE, CONFIG.replace("FOLDER", str(root.parent))) / "hold.h").write_text(HOLD)
    return root


def eventually(condition, seconds=120):
    end = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.05)
    return found


@contextlib.contextmanager
def held_tune(root, folder, point, *options):
    """A `tune --paper --json` that is stuck at `point`."""
    (folder / point).touch()
    command, env = [*LOOPPUNCH, "tune", "--paper", "--json", *options], os.environ | {"HOLD": str(folder)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=root, env=env, start_new_session=True, **pipes) as tune:
        try:
            eventually(lambda: (folder / "reached").exists() or tune.poll() is not None)
            assert tune.poll() is None, tune.stderr.read()
            (folder / "reached").unlink()
            yield tune
        finally:
            tune.kill()


def working_in(folder):
    """The processes whose current directory is under `folder`."""
    return [each for each in psutil.process_iter(["cwd"]) if Path(each.info["cwd"] or "/").is_relative_to(folder)]
