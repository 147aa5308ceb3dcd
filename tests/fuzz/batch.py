"""A file of generated functions: it is analysed once, and each compile then tries an edit of every one of them."""

import os
import re
import subprocess
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fuzz.oracle import Run

from looppunch.driver.build.discovery import Unit, discover
from looppunch.rewriter.catalog import Catalog
from looppunch.rewriter.edit import rewrite
from looppunch.rewriter.transforms.spec import Perforation, parse_spec

try:
    from looppunch.rewriter.plain import rewrite_plainly
except ImportError:  # so that a release from before the plain form can be fuzzed too
    rewrite_plainly = rewrite

HERE = Path(__file__).resolve().parent
SANITIZE = ("-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all")
Rewrite = Callable[[Catalog, Sequence[Perforation]], dict[str, bytes]]
Trial = tuple[Sequence[str], str]  # the SPECs for one function, and the harness's line that calls it


@dataclass
class Findings:
    counts: Counter[str] = field(default_factory=Counter)  # of loops, of edits, and of each strategy and repair
    faults: list[tuple[str, str]] = field(default_factory=list)  # each with its kind of program


class Batch:
    def __init__(self, folder: Path, text: str, flags: Sequence[str], compiler: str = "gcc", edit: Rewrite = rewrite):
        self.folder, self.flags, self.compiler, self.rewrite = folder, (f"-I{HERE}", *flags), compiler, edit
        self.findings = Findings()
        (folder / "project").mkdir()
        (folder / "project/main.c").write_text(text)
        unit = Unit((compiler,), self.flags, folder / "project", Path("main.c"), "c++" if "++" in compiler else "c")
        self.catalog = discover(unit.directory, [unit], folder / "scratch").catalog
        subprocess.run(["gcc", *SANITIZE, "-c", HERE / "harness.c"], cwd=folder, check=True)

    def compile(self, name: str, text: bytes, *flags: str) -> str | None:
        """Build a program, and return the first error if there is one."""
        (self.folder / f"{name}.c").write_bytes(text)
        command = [self.compiler, *self.flags, *flags, f"{name}.c", *SANITIZE, "harness.o", "-lm", "-o", name]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        return next(iter(re.findall("error: .*", done.stderr)), done.stderr) if done.returncode else None

    def results(self, trials: Sequence[Trial], *flags: str, plain: bool = False) -> list[Run | str]:
        """Return what each edited function prints, or how it fails. With `plain`, the edits have the plain form."""
        edit = rewrite_plainly if plain else self.rewrite
        try:
            edited = edit(self.catalog, [parse_spec(spec) for specs, _ in trials for spec in specs])["main.c"]
            problem = self.compile("edited", edited, *flags)
        except Exception as error:  # each edit was accepted, so even a refusal is a fault
            problem = f"the rewriter raises {error!r}"
        if not problem:
            return self.run("edited", [call for _, call in trials])
        half = len(trials) // 2
        halves = (self.results(part, *flags, plain=plain) for part in (trials[:half], trials[half:]))
        return [result for results in halves for result in results] if half else [problem]

    def run(self, name: str, calls: Sequence[str]) -> list[Run | str]:
        """Make the calls. After one that ends the program, start it again for the rest."""
        runs: list[Run | str] = []
        settings = {"ASAN_OPTIONS": "detect_leaks=0:symbolize=0", "OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
        while len(runs) < len(calls):
            rest, environment = "\n".join(calls[len(runs) :]), os.environ | settings
            done = subprocess.run([self.folder / name], input=rest, env=environment, capture_output=True, text=True)
            runs += map(Run.parse, done.stdout.split("\n")[:-1])
            if done.returncode:
                said = re.search(r"AddressSanitizer: \S+|runtime error: .*", done.stderr)
                runs.append(said[0] if said else f"it ends with status {done.returncode}")
        return runs


def table_of(names: Sequence[str]) -> str:
    """Return the table through which the harness calls these functions."""
    return f"void (*const functions[])(int) = {{{', '.join(names)}}};\n"
