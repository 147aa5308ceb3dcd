"""A small C project on disk that tests discover, edit, compile and run; and what each strategy should leave."""

import math
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from fuzz.strategies import kept_iterations

from looppunch.driver.build.discovery import Unit, discover
from looppunch.rewriter.catalog import Target
from looppunch.rewriter.edit import rewrite
from looppunch.rewriter.transforms.spec import Perforation, parse_spec

CASES = Path(__file__).parent / "cases"
SANITIZE = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all")
STRICT = ("-Wall", "-Wextra", "-pedantic", "-Werror")


class Workbench:
    """Every `.c` file is a unit. A loop is named by a `/* case: NAME */` comment on the line of its keyword."""

    def __init__(self, folder: Path, files: str | bytes | Mapping[str, str | bytes], *flags: str, compiler="gcc"):
        files = files if isinstance(files, Mapping) else {"main.c": files}
        self.files = {name: text.encode() if isinstance(text, str) else text for name, text in files.items()}
        self.folder, self.root, self.flags, self.compiler = folder, folder / "project", flags, compiler
        self.builds = 0
        write_tree(self.root, self.files)
        language = "c++" if "++" in compiler else "c"
        names = [name for name in self.files if name.endswith((".c", ".cpp"))]
        self.units = [Unit((compiler,), flags, self.root, Path(name), language) for name in names]
        self.found = discover(self.root, self.units, folder / "scratch", layouts=True)
        assert not self.found.problems, self.found.problems
        self.catalog = self.found.catalog
        self.cases: dict[str, Target] = {}
        for loop in sorted(self.catalog.targets.values(), key=lambda each: each.is_branch):
            line = self.files[loop.file].splitlines()[loop.line - 1]
            if match := re.search(rb"case: (\w+)", line):
                self.cases.setdefault(match[1].decode(), loop)

    def perforations(self, setting: str, names: Sequence[str] | None = None) -> list[Perforation]:
        """The setting for the named cases, or for every case that takes its strategy."""
        strategy = re.split("[:+]", setting)[0]
        names = [n for n, loop in self.cases.items() if strategy in loop.strategies] if names is None else names
        return [parse_spec(f"{self.cases[name].id}={setting}") for name in names]

    def edit(self, setting: str, names: Sequence[str] | None = None) -> dict[str, bytes]:
        return rewrite(self.catalog, self.perforations(setting, names))

    def build(self, edited: Mapping[str, bytes], *flags: str, compiler: str | None = None) -> Path:
        self.builds += 1
        tree = self.folder / f"build{self.builds}"
        write_tree(tree, {**self.files, **edited})
        sources = [str(unit.source) for unit in self.units]
        command = [compiler or self.compiler, *self.flags, *flags, *sources, "-o", "program"]
        done = subprocess.run(command, cwd=tree, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, f"in {tree}:\n{done.stderr[:3000]}"
        return tree / "program"

    def output(self, edited: Mapping[str, bytes], *flags: str, compiler: str | None = None) -> str:
        return run(self.build(edited, *flags, compiler=compiler))

    def check(self, setting: str, *flags: str, compiler: str | None = None) -> None:
        """Perforates every case that takes the setting, and holds the output to the oracle."""
        if not hasattr(self, "original"):
            self.original = records(self.output({}))
        chosen = {p.target for p in self.perforations(setting)}
        assert chosen
        actual = records(self.output(self.edit(setting), *flags, compiler=compiler))
        assert [name for name, _, _ in actual] == [name for name, _, _ in self.original]
        for (name, before, state), (_, after, new_state) in zip(self.original, actual, strict=True):
            loop = self.cases[name]
            where = f"{name} ({loop.id}) under {setting} in {self.folder}/build{self.builds}"
            if loop.id not in chosen:
                assert (after, new_state) == (before, state), where
            elif setting.startswith("random"):
                rest = iter(before)
                assert all(value in rest for value in after) and after[:1] == before[:1], where
            elif name == "with_break" and setting.startswith(("drop", "trim", "centred")):  # its header allows 40
                assert after == [before[k] for k in thinned(range(40), setting) if k < len(before)], where
            else:
                assert after == thinned(before, setting), where
            if (loop.counted and not loop.shape.count.may_stall) or not setting.startswith(("once", "cap")):
                assert new_state == state, where


def write_tree(root: Path, files: Mapping[str, bytes]) -> None:
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)


def run(program: Path, **variables: str) -> str:
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "ASAN_OPTIONS": "detect_leaks=0", **variables}
    done = subprocess.run([program], cwd=program.parent, capture_output=True, text=True, env=environment, timeout=60)
    assert done.returncode == 0, f"in {program.parent}:\n{done.stderr[:3000]}"
    return done.stdout


def records(output: str) -> list[tuple[str, list[str], str]]:
    """Reads lines of the form `name: values | state`."""
    matches = (re.fullmatch(r"(\w+):(.*)\|(.*)", line) for line in output.splitlines())
    return [(match[1], match[2].split(), match[3].strip()) for match in matches if match]


def thinned(values: Sequence, setting: str) -> list:
    """The values that a strategy keeps, by the definitions in the manual."""
    perforation = parse_spec(f"a.c:1={setting}")
    strategy, rate = perforation.strategy, perforation.rate
    if strategy in ("once", "cap"):
        return list(values[: int(rate or 1)])
    if strategy == "stride" and rate.numerator == rate.denominator - 1:
        return list(values[:: rate.denominator])
    if strategy == "stride":
        return [value for k, value in enumerate(values) if k % rate.denominator != rate.denominator - 1]
    if strategy in ("trim", "trim2", "centred"):
        return [values[k] for k in kept_iterations(setting, len(values))]
    kept = math.ceil((1 - rate) * len(values))
    return list(values[:kept] if strategy == "drop-last" else values[len(values) - kept :])
