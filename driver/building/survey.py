"""Builds the original once, to learn what is compiled and how, and catalogues the loops of those units."""

import contextlib
import os
import pickle
import re
import shutil
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from looppunch.driver.building.blobs import digest, digest_of, write_whole
from looppunch.driver.building.slot import Request, Slot
from looppunch.driver.building.snapshot import archives_holding
from looppunch.driver.discovery import Unit, discover
from looppunch.driver.errors import OriginalError
from looppunch.driver.measuring.workshop import Workshop
from looppunch.driver.project import BUILD_VARIABLES
from looppunch.rewriter.catalog import Catalog
from looppunch.rewriter.layout import Layout

Stamps = dict[str, tuple[int, int]]


@dataclass(frozen=True)
class Survey:
    """`outside` stamps the compilers and the headers beyond the tree. `generated` files cannot be edited."""

    catalog: Catalog
    compilers: tuple[str, ...]
    outside: Stamps
    generated: frozenset[str]
    notes: tuple[str, ...]
    identities: tuple[str, ...]  # what each compiler really runs
    strings: frozenset[str]  # the one-word string literals of the sources, among them the variables that they read
    is_one_binary: bool  # the build makes the program that is run, with no shared library or precompiled header

    @property
    def files_outside(self) -> str:
        return digest_of(self.outside, _surroundings())

    @property
    def toolchain(self) -> str:
        return digest_of(self.files_outside, self.identities)


@dataclass(frozen=True)
class LaidOut:
    """A unit ready for profiling. `key` is the compiler wrapper's name for it."""

    key: str
    unit: Unit
    layout: Layout


def take_survey(workshop: Workshop, jobs: int, *, layouts: bool) -> tuple[Survey, list[LaidOut]]:
    with workshop.slots.borrow() as slot:
        built = slot.build(Request(), afresh=True)
        workshop.count("builds")
        if built.problem:
            raise workshop.original_failed(built)
        compiles = [step for step in slot.steps.values() if step["kind"] == "compile"]
        units = {
            step["unit"]: Unit((step["compiler"],), tuple(step["flags"]), Path(step["directory"]), Path(step["source"]))
            for step in compiles
            if step["language"] == "c" and os.path.exists(step["source"]) and os.path.isdir(step["directory"])
        }
        if not units:
            raise OriginalError(
                f"the build compiled no C file:\n  $ {workshop.project.config.build}\n"
                + "".join(f"    {line}\n" for line in built.log.splitlines()[-5:])
                + "`build` must compile the program from its sources, with a compiler called cc, gcc or clang. "
                "If it finds everything up to date, make it clean first."
            )
        scratch = workshop.home.work / "discovery"
        scratch.mkdir(exist_ok=True)
        found = discover(slot.folder, list(units.values()), scratch, jobs=jobs, layouts=layouts)
        notes = _notes(slot, found.problems) + _stale_libraries(workshop, slot, found.catalog.sources)
        is_one_binary = (
            os.path.normpath(workshop.project.config.words[0]) in built.linked
            and not any(".so" in name for name in built.linked)
            and not any(step["kind"] == "header" for step in slot.steps.values())
        )
        inside = {path for step in compiles for path in step["reads"] if path.startswith(f"{slot.folder}/")}
        texts = (Path(path).read_text(encoding="latin-1") for path in inside if os.path.isfile(path))
        strings = frozenset(word for text in texts for word in re.findall(r'"([A-Za-z_]\w*)"', text))
        generated = _generated(workshop, slot, found.catalog.sources)
    compilers = tuple(sorted({step["compiler"] for step in compiles}))
    reads = {path for step in compiles for path in step["reads"] if not path.startswith(f"{workshop.home.folder}/")}
    outside = _stamps({*compilers, *reads})
    survey = Survey(
        found.catalog, compilers, outside, generated, notes, _identities(workshop, compilers), strings, is_one_binary
    )
    workshop.toolchain = survey.toolchain
    workshop.adopt_original(built)
    write_whole(_record(workshop), pickle.dumps(survey))
    return survey, [LaidOut(key, unit, found.layouts[unit]) for key, unit in units.items() if unit in found.layouts]


def cached_survey(workshop: Workshop) -> Survey | None:
    record = _record(workshop)
    try:
        survey: Survey = pickle.loads(record.read_bytes())
    except (OSError, EOFError, pickle.UnpicklingError):
        return None
    if survey.outside != _stamps(set(survey.outside)) or survey.identities != _identities(workshop, survey.compilers):
        return None
    with contextlib.suppress(OSError):
        record.touch()
    workshop.toolchain = survey.toolchain
    return survey


def _record(workshop: Workshop) -> Path:
    package = Path(str(files("looppunch.rewriter")))
    code = _stamps({*map(str, package.rglob("*.py")), __file__})
    project = workshop.project
    return (
        workshop.home.cache / "builds" / digest_of(project.snapshot.digest, project.config.build, _surroundings(), code)
    )


def _identities(workshop: Workshop, compilers: Collection[str]) -> tuple[str, ...]:
    """Return each compiler's version and the command that it would run, which ccache or a script may hide."""
    env = os.environ | {"CCACHE_DISABLE": "1", "LC_ALL": "C"}
    asked = ([each, "-###", "-E", "-x", "c", os.devnull] for each in compilers)
    return tuple(digest_of(workshop.runner.capture(argv, Path("/"), env)[2]) for argv in asked)


def _surroundings() -> list[str | None]:
    return [*map(os.environ.get, BUILD_VARIABLES), *map(shutil.which, ("cc", "gcc", "clang"))]


def _stamps(paths: set[str]) -> Stamps:
    statuses = {path: os.stat(path) for path in paths if os.path.exists(path)}
    return {path: (status.st_size, status.st_mtime_ns) for path, status in statuses.items()}


def _generated(workshop: Workshop, slot: Slot, sources: Mapping[str, bytes]) -> frozenset[str]:
    """A file that the build wrote again as it was looks like one that it only touched, until it is given an edit."""
    entries = workshop.project.snapshot.entries
    generated = {name for name, text in sources.items() if name not in entries or entries[name].content != digest(text)}
    doubtful = {name: sources[name] + b"\n" for name in sources.keys() - generated if not slot.mirror.holds(name)}
    if doubtful:
        slot.build(Request({name: workshop.blobs.put(text) for name, text in doubtful.items()}), afresh=True)
        workshop.count("builds")
        paths = {name: slot.folder / name for name in doubtful}
        generated |= {name for name, path in paths.items() if not path.exists() or path.read_bytes() != doubtful[name]}
    return frozenset(generated)


def _stale_libraries(workshop: Workshop, slot: Slot, compiled: Collection[str]) -> tuple[str, ...]:
    snapshot = workshop.project.snapshot
    archives = archives_holding(snapshot, workshop.blobs, snapshot.entries.keys() - set(compiled))
    return tuple(
        f"the build did not make {name} again, so the loops of {_some(sources)} are left alone. "
        "To include them, delete that library, or have `build` make it."
        for name, sources in archives.items()
        if slot.mirror.holds(name)
    )


def _some(names: Collection[str]) -> str:
    return ", ".join(sorted(names)[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def _notes(slot: Slot, problems: Mapping[Unit, str]) -> tuple[str, ...]:
    foreign = {step["source"] for step in slot.steps.values() if step["kind"] == "compile" and step["language"] != "c"}
    paths = [Path(name) for name, _ in slot.mirror.scan()]
    objects = {path.name.partition(".")[0] for path in paths if path.suffix == ".o"}
    names = {name.removeprefix(f"{slot.folder}/") for name in foreign}
    names |= {str(path) for path in paths if path.suffix in (".s", ".asm") and path.stem in objects}  # by as, or nasm
    for step in slot.steps.values():
        names |= {name.removeprefix(f"{slot.folder}/") for name in step.get("sources", ()) if name.endswith(".s")}
    notes = [
        f"{os.path.relpath(unit.directory / unit.source, slot.folder)} could not be read, so its loops are left alone: "
        + problem.replace(f"{slot.folder}/", "")
        for unit, problem in problems.items()
    ]
    if names:
        notes.append(
            f"C++ and assembly files are compiled and left alone, and the profile does not count them: {_some(names)}"
        )
    return tuple(notes)
