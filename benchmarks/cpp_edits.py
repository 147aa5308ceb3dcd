"""Measures the front end for C++ on Debian's soundtouch and libsquish.

For each project it counts the candidate loops that take a strategy, compiles every offered edit with g++ and clang++
under -Wall -Wextra, and checks that -DLOOPPUNCH_OFF gives the exact output. It exits with 1 if an edit draws an error
or a new warning, or is not exact. Any other folder with a looppunch.toml may be named too. corpus.py tunes the two.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from corpus_edits import UnitCheck, specs_of
from corpus_projects.prepare import CPP_PROJECTS, prepare
from harness import config_of, make

import looppunch
from looppunch.driver.build.discovery import Unit
from looppunch.driver.build.inputs import Input
from looppunch.driver.execute.session import Options, open_session
from looppunch.driver.measure.run_dir import command_line
from looppunch.driver.model.config import Config
from looppunch.rewriter.catalog import Catalog
from looppunch.rewriter.edit import rewrite
from looppunch.rewriter.errors import Refused
from looppunch.rewriter.transforms.spec import parse_spec

INPUTS = 4
OFF_ROUNDS = 3  # each is a whole build, with an edit of every loop


def check(root: Path, loops: list[str], only_candidates: bool) -> tuple[Catalog, int, list[str]]:
    """Return the catalog, the number of edits that were compiled, and the faults."""
    with open_session(root, Options()) as session, tempfile.TemporaryDirectory() as scratch:
        layouts, catalog, tree = session.layouts(), session.survey().catalog, Path(scratch, "tree")
        first = session.project.train[0]
        shutil.copytree(root, tree, symlinks=True, ignore=shutil.ignore_patterns("looppunch.out"))
        make(tree, config := config_of(root))
        targets = [each for each in catalog.loops.values() if each.offers and (each.id in loops or not only_candidates)]
        specs, faults, seen = {each.id: specs_of(each, turn) for turn, each in enumerate(targets)}, [], set()
        with session.host.builder.dirs.borrow() as build_dir:
            built = str(build_dir.folder)
        for each in layouts:
            own = sorted({span.loop for span in each.layout.loops}.intersection(specs) - seen)
            seen.update(own)
            unit = _moved(each.unit, built, tree)
            faults += _compile(UnitCheck(tree, catalog, unit), [specs[name] for name in own])
        exact = _output(tree, config, first)
        for number, chosen in enumerate(islice(_rounds(catalog, specs.values()), OFF_ROUNDS)):
            for path, text in rewrite(catalog, list(map(parse_spec, chosen))).items():
                (tree / path).write_bytes(b"#ifndef LOOPPUNCH_OFF\n#define LOOPPUNCH_OFF\n#endif\n" + text)
            make(tree, config)
            if _output(tree, config, first) != exact:
                faults.append(f"round {number}: the output is not exact with LOOPPUNCH_OFF")
    return catalog, sum(map(len, specs.values())), faults


def _output(tree: Path, config: Config, given: Input) -> list[bytes]:
    with tempfile.TemporaryDirectory() as folder:
        words, _, env = command_line(config, given, str(tree), folder)
        done = subprocess.run(words, cwd=tree, env=os.environ | env, capture_output=True, check=True)
        streams = {"stdout": done.stdout, "stderr": done.stderr}
        beside = (tree / name.replace("{input}", given.path or "") for name in config.output)
        files = (Path(folder, name) for name in config.output) if "{output" in config.run else beside
        return [streams.get(path.name) or path.read_bytes() for path in files] or [*streams.values()]


def _moved(unit: Unit, built: str, tree: Path) -> Unit:
    def moved(text: object) -> str:
        return str(text).replace(built, str(tree))

    flags = (*map(moved, unit.flags), "-Wall", "-Wextra")
    return replace(unit, flags=flags, directory=Path(moved(unit.directory)), source=Path(moved(unit.source)))


def _rounds(catalog: Catalog, specs: Iterable[list[str]]) -> Iterator[list[str]]:
    """Yield sets with the next edit of each loop. One that cannot go with the others waits for a later round."""
    waiting = [list(each) for each in specs]
    while any(waiting):
        chosen: list[str] = []
        for own in filter(None, waiting):
            with suppress(Refused):
                catalog.check_together(map(parse_spec, [*chosen, own[0]]))
                chosen.append(own.pop(0))
        yield chosen


def _compile(unit: UnitCheck, specs: list[list[str]]) -> Iterator[str]:
    """Each round edits all the unit's loops at once. In the first, g++ also optimises, which draws more warnings."""
    for number, chosen in enumerate(_rounds(unit.catalog, specs)):
        yield from unit.faults(("g++", *(("-fsyntax-only",) if number else ("-S", "-o", os.devnull))), chosen)
        yield from unit.faults(("clang++", "-fsyntax-only"), chosen)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("projects", nargs="*", default=list(CPP_PROJECTS), help=f"default: {' '.join(CPP_PROJECTS)}")
    parser.add_argument("--work", type=Path, help="the work folder; default: a new temporary one, which is kept")
    parser.add_argument("--candidates", action="store_true", help="compile the edits of the candidate loops only")
    arguments, failed = parser.parse_args(), False
    work = Path(arguments.work or tempfile.mkdtemp(prefix="looppunch-cpp-")).resolve()
    for name in arguments.projects:
        if not (root := work / name).exists():
            prepare(name, root, INPUTS)
        loops = [each.loop for each in looppunch.profile(root=root).candidates]
        catalog, edits, faults = check(root, loops, arguments.candidates)
        taken = [catalog.targets[loop].strategies for loop in loops]
        print(
            f"{name}: of {len(loops)} candidates, {sum(map(bool, taken))} take a strategy, "
            f"{sum('stride' in each for each in taken)} a stride and {sum('drop-last' in each for each in taken)} "
            f"a drop; {edits} edits, {len(faults)} faults",
            *faults,
            sep="\n",
            flush=True,
        )
        failed |= bool(faults)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
