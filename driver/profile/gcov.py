"""Line counts, from the gcov that belongs to the compiler: gcc's JSON, or llvm-cov's intermediate text."""

import json
import re
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from looppunch.driver.base.errors import MissingToolError
from looppunch.driver.base.runner import Runner


@dataclass(frozen=True)
class Counts:
    lines: Counter[int]
    functions: Counter[str]


@dataclass(frozen=True)
class Gcov:
    argv: tuple[str, ...]
    is_llvm: bool


def is_clang(runner: Runner, compiler: Sequence[str]) -> bool:
    return "clang" in runner.capture([*compiler, "--version"])[1]


def find_gcov(runner: Runner, compiler: Sequence[str]) -> Gcov:
    """Return the gcov of the compiler's own major version, since the format of the counts changes with that."""
    is_llvm = is_clang(runner, compiler)
    major = runner.capture([*compiler, "-dumpversion"])[1].strip().partition(".")[0]
    tool = "llvm-cov" if is_llvm else "gcov"
    siblings = [
        str(path.with_name(re.sub(r"(gcc|clang|cc)(?!.*(gcc|clang|cc))", tool, path.name)))
        for path in (Path(compiler[-1]), Path(shutil.which(compiler[-1]) or compiler[-1]).resolve())
    ]
    for name in (*siblings, f"{tool}-{major}", tool):
        if tool in Path(name).name and shutil.which(name):
            version = runner.capture([name, "--version"])[1]
            if re.search(rf"(?<![\d.]){major}\.\d+\.\d+", version):
                if not is_llvm and int(major) < 9:
                    raise MissingToolError(f"gcov {major} writes no JSON. Build with gcc 9 or later")
                return Gcov((name, "gcov") if is_llvm else (name,), is_llvm)
    package = f"llvm-{major}" if is_llvm else f"gcc-{major}"
    raise MissingToolError(
        f"{compiler[-1]} is version {major}, and no {tool} of that version is on PATH. "
        f"Install it: apt-get install {package}"
    )


def read_counts(runner: Runner, gcov: Gcov, data: Path) -> Counts:
    notes = data.with_suffix(".gcno")  # gcov passes over functions marked artificial, which hold OpenMP's loops
    notes.write_bytes(re.sub(rb"(\._omp_fn\.\d+\0+)\x01(?=\0\0\0)", lambda found: found[1] + b"\0", notes.read_bytes()))
    options = ["-i"] if gcov.is_llvm else ["--json-format", "--stdout"]
    status, printed, complaint = runner.capture([*gcov.argv, *options, data.name], data.parent)
    if status:
        raise MissingToolError(f"{gcov.argv[0]} cannot read the counts that the program wrote: {complaint}")
    counts = Counts(Counter(), Counter())
    if gcov.is_llvm:
        text = data.with_name(data.name + ".gcov").read_text(errors="replace")
        for line, count in re.findall(r"^lcount:(\d+),(\d+)", text, re.MULTILINE):
            counts.lines[int(line)] += int(count)
        for count, name in re.findall(r"^function:(?:\d+,)+?(\d+),(\D.*)", text, re.MULTILINE):
            counts.functions[name] += int(count)
        return counts
    for file in json.loads(printed)["files"]:
        for line in file["lines"]:
            counts.lines[line["line_number"]] += max(0, line["count"])
        for function in file["functions"]:
            counts.functions[function["name"]] += max(0, function["execution_count"])
    return counts
