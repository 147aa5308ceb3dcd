"""Small projects on disk, and the command line run as a user would run it."""

import json
import os
import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).parent
LOOPPUNCH = [sys.executable, "-m", "looppunch"]

# One loop that can be thinned (line 8: a mean by its own tally) and one that cannot (line 12: a plain sum).
MEAN_AND_SUM = """\
#include <math.h>
#include <stdio.h>
int main(int argc, char **argv) {
    double seed, sum = 0, total = 0;
    int count = 0;
    FILE *f = argc > 1 ? fopen(argv[1], "r") : NULL;
    if (!f || fscanf(f, "%lf", &seed) != 1 || fclose(f)) return 2;
    for (int i = 0; i < 30000; i++) {
        sum += 2 + sin(seed + i * 1e-4);
        count++;
    }
    for (int i = 0; i < 6000; i++) total += 2 + cos(seed + i * 1e-3);
    printf("mean %.9f total %.9f\\n", sum / count, total);
    return 0;
}
"""
COUNTED_CONFIG = """\
build = "cc -O1 main.c -o main -lm"
run = "./main {input}"
[inputs]
train = ["a.txt"]
test = ["b.txt"]
[measure]
clock = "instructions"
"""

# A program whose time is in the loop at work.c:5. Skipping half of it halves the work, with a small error.
# The remainder keeps compilers from vectorising the original, which would leave a stride nothing to gain.
WORK = {
    "work.h": "double work(int n);\n",
    "work.c": """\
#include "work.h"
double work(int n) {
    double sum = 0;
    int seen = 0;
    for (int i = 0; i < n; i++) {
        sum += 1 / (1 + 1e-12 * i * i / (2 + 1e-6 * i / (3 + 1e-6 * i / (4 + 1e-6 * (i % (n - 1))))));
        seen++;
    }
    return sum / seen;
}
""",
    "main.c": '#include <stdio.h>\n#include "work.h"\nint main(void) { printf("%.9f\\n", work(400000)); return 0; }\n',
}


def work_project(root, build, files=(), run="./prog", config=""):
    """WORK, with `files` laid over it, and the instruction clock."""
    settings = f"build = {json.dumps(build)}\nrun = {json.dumps(run)}\nmeasure.clock = 'instructions'\n{config}"
    return write(root, WORK | dict(files) | {"looppunch.toml": settings})


def write(root, files):
    """`files` maps paths to text or bytes."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def small_project(root, source=MEAN_AND_SUM, config=COUNTED_CONFIG):
    return write(root, {"main.c": source, "looppunch.toml": config, "a.txt": "0.1\n", "b.txt": "0.2\n"})


def looppunch(root, *arguments, status=0, env=None):
    """Runs a command, and checks its exit status and that it shows no traceback."""
    done = subprocess.run(
        [*LOOPPUNCH, *map(str, arguments)],
        cwd=root,
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        errors="replace",
        timeout=500,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stdout + done.stderr
    return done


def looppunch_json(root, *arguments, **options):
    data = json.loads(looppunch(root, *arguments, "--json", **options).stdout)
    assert data["schema"] == 1
    return data


def verdicts(result):
    """By the variant's SPECs, joined with spaces."""
    return {" ".join(each["perforations"]): each["verdict"] for each in result["variants"]}


def fingerprint(root):
    """Everything in the user's tree: contents, modes, times and links."""
    paths = (path for path in root.rglob("*") if "looppunch.out" not in path.relative_to(root).parts)
    return {
        path: os.readlink(path)
        if path.is_symlink()
        else (path.read_bytes(), path.stat().st_mode, path.stat().st_mtime_ns)
        for path in paths
        if path.is_symlink() or path.is_file()
    }


def best_of(result):
    return next(each for each in result["variants"] if each["id"] == result["best"])
