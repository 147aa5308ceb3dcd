"""Time and peak memory on large projects, each at a tenth of its size and at its full size.

python benchmarks/scale.py [CASE[:small|:large]...] [--sqlite FOLDER]

The amalgamation is Debian's sqlite3.c, and its tenth is the shell.c beside it. Making them needs tclsh; --sqlite names
a folder that has them already. Memory is that of all of looppunch's own processes together, without the compiler's.
"""

import argparse
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from debian_sources import fetch_source

MAIN = """\
#include <math.h>
#include <stdio.h>
#include <unistd.h>
int main(void) {
    double sum = 0;
    long count = 0;
    FIRST
    for (int i = 0; i < 2000000; i++) { sum += 2 + sin(i); count++; }
    LAST
    return printf("%f\\n", sum / count) < 0;
}
"""
PART = """\
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
int part_NUMBER(const char *text) {
    int sum = 0;
    for (size_t i = 0; i < strlen(text); i++) sum += text[i] * NUMBER;
    return sum;
}
"""
CONFIG = 'build = "cc -O2 *.c -o prog -lm"\nrun = "./prog"\n'
QUERY = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200000) SELECT avg(i) FROM n"


@dataclass(frozen=True)
class Measured:
    seconds: float
    cpu: float
    megabytes: float
    status: int
    said: str

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s ({self.cpu:.1f} s of CPU), {self.megabytes:.0f} MB, status {self.status}"


def measure(root: Path, arguments: str, until: Callable[[str], object] = lambda _: False) -> Measured:
    """Run looppunch. Once `until` holds for what it has said, note the time and interrupt it."""
    log, began, peak, used = root.with_suffix(".log"), time.monotonic(), 0, {}
    with log.open("wb") as file:
        child = psutil.Popen(
            [sys.executable, "-m", "looppunch", *arguments.split()], cwd=root, stdout=file, stderr=file
        )
    while child.poll() is None and not until(log.read_text(errors="replace")[-10_000:]):
        with suppress(psutil.Error):
            ours = [each for each in [child, *child.children(recursive=True)] if each.name().startswith("python")]
            peak = max(peak, sum(each.memory_full_info().pss for each in ours))
            used |= {each.pid: sum(each.cpu_times()[:4]) for each in [child, *child.children()] if is_own(each, child)}
        time.sleep(0.5)
    seconds = time.monotonic() - began
    with suppress(psutil.Error):
        child.send_signal(signal.SIGINT)
    return Measured(seconds, sum(used.values()), peak / 1e6, child.wait(), log.read_text(errors="replace"))


def is_own(process: psutil.Process, driver: psutil.Process) -> bool:
    """Whether a process's CPU time is not yet in another's: the driver adds that of its forks when they end."""
    return process == driver or "supervisor" in " ".join(process.cmdline())


def write(root: Path, files: dict[str, str], first: str = "", last: str = "") -> None:
    main = MAIN.replace("FIRST", first).replace("LAST", last)
    for name, text in ({"main.c": main, "looppunch.toml": CONFIG} | files).items():
        (root / name).write_text(text)


def with_sqlite(root: Path, scale: int, folder: Path) -> str:
    if not (folder / "sqlite3.c").exists():
        fetch_source("sqlite3", folder)
        subprocess.run("./configure && make sqlite3.c shell.c", shell=True, cwd=folder, check=True, capture_output=True)
    for name in ("shell.c", "sqlite3.h", *["sqlite3.c"] * (scale > 1)):
        shutil.copy(folder / name, root)
    return "sqlite3.c" if scale > 1 else "shell.c"


def loops(root: Path, scale: int, sqlite: Path) -> Iterator[str]:
    name = with_sqlite(root, scale, sqlite)
    lines, done = (root / name).read_bytes().count(b"\n"), measure(root, f"loops {name} --json")
    yield f"{lines:,} lines, {done.said.count('strategies')} loops: {done}"


def budget(root: Path, scale: int, sqlite: Path) -> Iterator[str]:
    name, library = with_sqlite(root, scale, sqlite), "" if scale > 1 else " -l:libsqlite3.so.0"
    (root / "looppunch.toml").write_text(
        CONFIG.replace("-lm", "-lm" + library).replace("./prog", f"./prog :memory: '{QUERY}'")
    )
    done = measure(root, "tune --budget 20s")
    yield f"{name}, --budget 20s: {done}; it says: {re.findall(r'took [^,;:]*? s', done.said)}"


def files(root: Path, scale: int, _sqlite: Path) -> Iterator[str]:
    """The program itself tells when a variant of it first runs."""
    count, sign = 200 * scale, root.with_suffix(".signs")
    sign.mkdir()
    parts = {f"part{n}.c": PART.replace("NUMBER", str(n)) for n in range(count - 1)}
    makefile = "CFLAGS = -O2\nprog: $(patsubst %.c,%.o,$(wildcard *.c))\n\t$(CC) $^ -o $@ -lm\n"
    config = f'build = "make"\nrun = "./prog"\ntree.writable = "{sign}"\n'
    last = f'if (count < 2000000) fclose(fopen("{sign}/variant", "w"));'
    write(root, parts | {"Makefile": makefile, "looppunch.toml": config}, last=last)
    copy, began = shutil.copytree(root, root.with_suffix(".plain")), time.monotonic()
    subprocess.run("make", cwd=copy, check=True, capture_output=True)
    plain, done = time.monotonic() - began, measure(root, "tune", lambda _: (sign / "variant").exists())
    reached = f"{done.seconds / plain:.1f} builds" if (sign / "variant").exists() else f"NEVER: {done.said}"
    yield f"{count:,} files, made in {plain:.1f} s; the first variant runs after {done}: {reached}"


def table(root: Path, scale: int, _sqlite: Path) -> Iterator[str]:
    rows = ("".join(f" 0x{(row * 7 + n) % 256:02x}," for n in range(12)) for row in range(15_000 * scale))
    write(root, {"table.h": "const unsigned char table[] = {\n" + "\n".join(rows) + "\n};\n"})
    (root / "main.c").write_text('#include "table.h"\n' + (root / "main.c").read_text())
    for arguments in ("loops", "profile"):
        yield f"{(root / 'table.h').stat().st_size / 1e6:.1f} MB, {arguments}: {measure(root, arguments)}"


def long_run(root: Path, scale: int, _sqlite: Path) -> Iterator[str]:
    write(root, {}, first=f"sleep({3 * scale});")
    done = measure(root, "tune", lambda said: "One run takes" in said)
    yield f"a run of {3 * scale} s: {done}; it says: {re.findall(r'One run takes.*', done.said)}"


def doctor(root: Path, scale: int, _sqlite: Path) -> Iterator[str]:
    config = CONFIG.replace("./prog", "./prog {input}") + 'inputs.all = "*.txt"\naccuracy.command = "./absent {output}"'
    write(root, {f"{n}.txt": str(n) for n in range(10 * scale)} | {"looppunch.toml": config}, first="sleep(2);")
    yield f"{10 * scale} inputs of 2 s, and a wrong command: {measure(root, 'doctor')}"


def deep_key(root: Path, scale: int, _sqlite: Path) -> Iterator[str]:
    write(root, {"looppunch.toml": CONFIG + ".".join("a" * 3000 * scale) + " = 1\n"})
    yield f"{6 * scale} kB: {measure(root, 'doctor')}"


CASES = {each.__name__: each for each in (loops, budget, files, table, long_run, doctor, deep_key)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--sqlite", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="looppunch-bench-") as scratch:
        for name, _, size in (each.partition(":") for each in arguments.cases):
            for scale in {"small": [1], "large": [10], "": [1, 10]}[size]:
                (root := Path(scratch, f"{name}-{scale}")).mkdir()
                for line in CASES[name](root, scale, arguments.sqlite or Path(scratch, "sqlite3")):
                    print(f"{name}: {line}", flush=True)


if __name__ == "__main__":
    main()
