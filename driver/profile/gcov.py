"""Line counts, from the gcov that belongs to the compiler: gcc's JSON, or llvm-cov's intermediate text."""

import json
import re
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from looppunch.driver.base.errors import MissingToolError
from looppunch.driver.build.workspace import Workspace

ARTIFICIAL = re.compile(rb"(\._omp_fn\.\d+\0+)\x01(?=\0\0\0)")  # gcov passes over these, which hold OpenMP's loops


@dataclass(frozen=True)
class Counts:
    lines: Counter[int]
    functions: Counter[str]


@dataclass(frozen=True)
class Gcov:
    argv: tuple[str, ...]
    is_llvm: bool


def is_clang(workspace: Workspace, compiler: Sequence[str]) -> bool:
    return "clang" in workspace.tool([*compiler, "--version"])[1]


def find_gcov(workspace: Workspace, compiler: Sequence[str]) -> Gcov:
    """Return the gcov of the compiler's own major version, since the format of the counts changes with that."""
    is_llvm = is_clang(workspace, compiler)
    major = workspace.tool([*compiler, "-dumpversion"])[1].strip().partition(".")[0]
    tool = "llvm-cov" if is_llvm else "gcov"
    siblings = [
        str(path.with_name(re.sub(r"(gcc|clang|cc)(?!.*(gcc|clang|cc))", tool, path.name)))
        for path in (Path(compiler[-1]), Path(shutil.which(compiler[-1]) or compiler[-1]).resolve())
    ]
    for name in (*siblings, f"{tool}-{major}", tool):
        if tool in Path(name).name and shutil.which(name):
            version = workspace.tool([name, "--version"])[1]
            if re.search(rf"(?<![\d.]){major}\.\d+\.\d+", version):
                if not is_llvm and int(major) < 9:
                    raise MissingToolError(f"gcov {major} writes no JSON. Build with gcc 9 or later")
                return Gcov((name, "gcov") if is_llvm else (name,), is_llvm)
    package = f"llvm-{major}" if is_llvm else f"gcc-{major}"
    raise MissingToolError(
        f"{compiler[-1]} is version {major}, and no {tool} of that version is on PATH. "
        f"Install it: apt-get install {package}"
    )


def read_counts(workspace: Workspace, gcov: Gcov, data: Mapping[str, Path]) -> dict[str, Counts]:
    """Return the counts in some .gcda files of one folder, each by the name of its layout."""
    for notes in (path.with_suffix(".gcno") for path in data.values()):
        text, changes = ARTIFICIAL.subn(lambda found: found[1] + b"\0", notes.read_bytes())
        if changes:
            notes.write_bytes(text)
    options, folder = ["-i"] if gcov.is_llvm else ["--json-format", "--stdout"], next(iter(data.values())).parent
    status, printed, complaint = workspace.tool([*gcov.argv, *options, *(path.name for path in data.values())], folder)
    if status:
        raise MissingToolError(f"{gcov.argv[0]} cannot read the counts that the program wrote: {complaint}")
    counts = {name: Counts(Counter(), Counter()) for name in data}
    for name, path in data.items() if gcov.is_llvm else ():
        listing = path.with_name(path.name + ".gcov").read_text(errors="replace")
        for line, count in re.findall(r"^lcount:(\d+),(\d+)", listing, re.MULTILINE):
            counts[name].lines[int(line)] += int(count)
        for count, function in re.findall(r"^function:(?:\d+,)+?(\d+),(\D.*)", listing, re.MULTILINE):
            counts[name].functions[function] += int(count)
    documents = [] if gcov.is_llvm else filter(None, printed.split("\n"))
    for file in (file for document in documents for file in json.loads(document)["files"]):
        if own := counts.get(Path(file["file"]).name):
            for line in file["lines"]:
                own.lines[line["line_number"]] += max(0, line["count"])
            for function in file["functions"]:
                own.functions[function["name"]] += max(0, function["execution_count"])
    return counts
