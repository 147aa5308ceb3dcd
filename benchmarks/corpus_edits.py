"""Compiles every edit that is offered on the projects of the corpus, with gcc and clang.

Each unit is compiled under its project's own flags and warnings, once for each round. A round edits all the unit's
loops at once, each with its next offer, and is bisected only if it draws an error or a new warning. The script also
counts the hot loops that take each strategy and repair. It exits with 1 if it found an error or a new warning.

The work folder keeps each project as NAME/, and its built copy, compile commands and profile in NAME-edits/. A second
run with the same folder uses those again.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from corpus_projects.prepare import PROJECTS, prepare
from harness import config_of

from looppunch.driver.build.discovery import Unit, discover
from looppunch.rewriter.catalog import Catalog, Target
from looppunch.rewriter.edit import rewrite
from looppunch.rewriter.transforms.registry import REPAIRS, STRATEGIES
from looppunch.rewriter.transforms.spec import parse_spec

# A stride has one form from 0.5 up, and another below.
RATES = {"stride": (":0.75", ":0.25"), "once": ("",), "cap": (":9",)}
RATES |= {"else": ("",), "then": ("",)}
COMPILERS = ("gcc", "clang")
RECORDER = '#!/bin/sh\nprintf "%s\\0" "$PWD" "$@" > "$(mktemp -p {log})"\nexec {compiler} "$@"\n'
OUTPUT_OPTIONS = ("-o", "-MF", "-MT", "-MQ")


@dataclass
class Outcome:
    loops: int
    hot: dict[str, list[str]]  # the strategies and repairs that each hot loop takes
    refusals: dict[str, str]  # why a hot loop takes no stride
    edits: int = 0
    faults: list[str] = field(default_factory=list)


def record_build(project: Path, tree: Path, log: Path) -> None:
    """Build a copy of the project, and leave each compiler command in `log` as a file."""
    shutil.rmtree(tree.parent, ignore_errors=True)
    shutil.copytree(project, tree, symlinks=True, ignore=shutil.ignore_patterns("looppunch.out"))
    programs, pending = tree.parent / "bin", log.with_suffix(".pending")
    programs.mkdir()
    pending.mkdir()
    for name in ("cc", "gcc"):
        (programs / name).write_text(RECORDER.format(log=shlex.quote(str(pending)), compiler=shutil.which("gcc")))
        (programs / name).chmod(0o755)
    environment = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"}
    subprocess.run(config_of(project).build, shell=True, cwd=tree, env=environment, check=True, capture_output=True)
    pending.rename(log)


def recorded_units(log: Path, project: Path, tree: Path) -> list[Unit]:
    """Return one compilation for each of the project's own sources. The build's probes are left out."""
    units = {}
    for directory, *words in sorted(path.read_text().split("\0")[:-1] for path in log.iterdir()):
        given = [w for before, w in zip(["", *words], words, strict=False) if before not in OUTPUT_OPTIONS]
        flags = [w for w in given if not re.fullmatch(r"-[co]|-M.*|-l.*|-Werror|.*\.[coa]", w)]
        for source in (Path(directory, word).resolve() for word in given if word.endswith(".c")):
            if source.is_relative_to(tree) and (project / source.relative_to(tree)).is_file():
                units[source] = Unit(("gcc",), tuple(flags), Path(directory), source)
    return list(units.values())


def hot_loops(project: Path, kept: Path) -> list[str]:
    if not kept.exists():
        command = [sys.executable, "-m", "looppunch", "profile", "--json", "-j", "1"]
        kept.write_bytes(subprocess.run(command, cwd=project, check=True, capture_output=True).stdout)
    return [candidate["loop"] for candidate in json.loads(kept.read_text())["candidates"]]


def specs_of(loop: Target, turn: int) -> list[str]:
    """Return a SPEC for each offer, starting at a different one for each `turn`, so that a round mixes the forms."""
    specs = []
    for offer in loop.offers:
        rates = RATES.get(offer.strategy, (":0.5",))
        rates = [rates[turn % len(rates)]] if offer.repairs else rates
        specs += ["+".join([f"{loop.id}={offer.strategy}{rate}", *offer.repairs]) for rate in rates]
    return specs[turn % len(specs) :] + specs[: turn % len(specs)]


@dataclass
class UnitCheck:
    tree: Path
    catalog: Catalog
    unit: Unit
    originals: dict[tuple[str, ...], Counter[str]] = field(default_factory=dict)

    def diagnostics(self, command: tuple[str, ...], specs: Sequence[str]) -> Counter[str]:
        """Return the compiler's warnings and errors under these edits, without their places."""
        edited = rewrite(self.catalog, [parse_spec(spec) for spec in specs])
        try:
            for path, data in edited.items():
                (self.tree / path).write_bytes(data)
            words = [*command, *self.unit.flags, str(self.unit.source)]
            done = subprocess.run(words, cwd=self.unit.directory, capture_output=True, text=True, errors="replace")
        finally:
            for path in edited:
                (self.tree / path).write_bytes(self.catalog.sources[path])
        if done.returncode and not specs:
            raise RuntimeError(f"{command[0]} does not compile the original {self.unit.source}:\n{done.stderr}")
        said = re.sub(r"'[^']*' \(aka ('[^']*')\)", r"\1", done.stderr)  # an edit may spell a type without its typedef
        return Counter(re.findall(r"(?:warning|error): .*", said) or ["error: it failed"] * done.returncode)

    def added(self, command: tuple[str, ...], specs: Sequence[str]) -> Counter[str]:
        if command not in self.originals:
            self.originals[command] = self.diagnostics(command, [])
        return self.diagnostics(command, specs) - self.originals[command]

    def faults(self, command: tuple[str, ...], specs: Sequence[str]) -> Iterator[str]:
        """Yield what these edits add to the diagnostics, each with the fewest edits found to draw it."""
        if not (added := self.added(command, specs)):
            return
        halves = (specs[: len(specs) // 2], specs[len(specs) // 2 :]) if len(specs) > 1 else ()
        narrower = [fault for half in halves for fault in self.faults(command, half)]
        yield from narrower or (f"{' '.join(specs)}, {command[0]}: {text}" for text in added)


def check_project(name: str, work: Path, optimised: int, compiles: bool) -> Outcome:
    project, kept = work / name, work / f"{name}-edits"
    tree, log = kept / "tree", kept / "commands"
    if not project.exists():
        prepare(name, project)
    if not log.exists():
        record_build(project, tree, log)
    hot = hot_loops(project, kept / "profile.json")
    found = discover(tree, recorded_units(log, project, tree), kept / "scratch", layouts=True)
    targets = found.catalog.targets
    outcome = Outcome(
        loops=len(found.catalog.loops),
        hot={loop: [*targets[loop].strategies, *targets[loop].repairs] for loop in hot},
        refusals={loop: why for loop in hot if (why := stride_refusal(targets[loop]))},
        faults=[f"{unit.source}: {problem}" for unit, problem in found.problems.items()],
    )
    seen: set[str] = set()
    for unit, layout in found.layouts.items() if compiles else ():
        held = [targets[loop] for loop in dict.fromkeys(span.loop for span in layout.loops + layout.branches)]
        # A macro's loop may have other types in each unit; any other loop is compiled in the first that holds it.
        loops = [loop for loop in held if loop.offers and (loop.macro or loop.id not in seen)]
        specs = [specs_of(loop, turn) for turn, loop in enumerate(loops)]
        outcome.edits += sum(len(each) for loop, each in zip(loops, specs, strict=True) if loop.id not in seen)
        seen.update(loop.id for loop in loops)
        check = UnitCheck(tree, found.catalog, unit)
        for number in range(max(map(len, specs), default=0)):
            chosen = [each[number] for each in specs if number < len(each)]
            for compiler in COMPILERS:
                depth = ("-S", "-o", os.devnull) if compiler == "gcc" and number < optimised else ("-fsyntax-only",)
                outcome.faults += check.faults((compiler, *depth), chosen)
    print(f"{name}: done", file=sys.stderr, flush=True)
    return outcome


def stride_refusal(loop: Target) -> str | None:
    return loop.refused or (loop.shape and STRATEGIES["stride"].refusal(loop.shape))


def table(outcomes: dict[str, Outcome]) -> str:
    """Return a row for each project and one for all: the loops, the edits, and the hot loops that take each kind."""
    kinds = [*(name for name, each in STRATEGIES.items() if each.condition_value is None), *REPAIRS]
    lines = [["project", "loops", "edits", "faults", "hot loops", *kinds]]
    for name, group in [*((name, [each]) for name, each in outcomes.items()), ("all", list(outcomes.values()))]:
        hot = [taken for each in group for taken in each.hot.values()]
        totals = map(sum, zip(*((each.loops, each.edits, len(each.faults)) for each in group), strict=True))
        counts = [sum(kind in taken for taken in hot) for kind in kinds]
        lines.append([name, *map(str, totals), str(len(hot)), *(f"{n} ({n / len(hot):.0%})" for n in counts)])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("projects", nargs="*", default=list(PROJECTS), help=f"default: {' '.join(PROJECTS)}")
    parser.add_argument("--work", type=Path, help="the work folder; default: a new temporary one, which is kept")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="projects at a time")
    parser.add_argument(
        "--optimised",
        type=int,
        default=1,
        metavar="ROUNDS",
        help="rounds that gcc also optimises, for the warnings of its flow analysis; others end after type checking",
    )
    parser.add_argument("--hot-only", action="store_true", help="compile no edit; list what each hot loop takes")
    arguments = parser.parse_args()
    if unknown := set(arguments.projects) - set(PROJECTS):
        parser.error(f"{min(unknown)} is not one of {', '.join(PROJECTS)}")
    work = Path(arguments.work or tempfile.mkdtemp(prefix="looppunch-corpus-")).resolve()
    work.mkdir(parents=True, exist_ok=True)
    names = list(dict.fromkeys(arguments.projects))
    check = partial(check_project, work=work, optimised=arguments.optimised, compiles=not arguments.hot_only)
    with ProcessPoolExecutor(arguments.jobs) as pool:
        outcomes = dict(zip(names, pool.map(check, names), strict=True))
    for name, outcome in outcomes.items():
        for loop, taken in outcome.hot.items() if arguments.hot_only else ():
            print(name, loop, *taken, *([f"(no stride: {outcome.refusals[loop]})"] if loop in outcome.refusals else []))
        for fault in outcome.faults:
            print(f"{name}: {fault}")
    print(table(outcomes))
    return int(any(outcome.faults for outcome in outcomes.values()))


if __name__ == "__main__":
    sys.exit(main())
