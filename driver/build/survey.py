"""Builds the original once, to learn what is compiled and how, and catalogues the loops of those units."""

import os
import pickle
import re
import shutil
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from looppunch.driver.base.blobs import digest, digest_of
from looppunch.driver.base.errors import OriginalError
from looppunch.driver.base.files import head, stamps, write_whole
from looppunch.driver.base.words import first_few
from looppunch.driver.build.build_dir import ORIGINAL, BuildDir, BuildSpec, Built
from looppunch.driver.build.builder import Builder, original_failed
from looppunch.driver.build.confinement import writable_paths
from looppunch.driver.build.discovery import Discovery, Plain, Unit, discover
from looppunch.driver.build.project import BUILD_VARIABLES
from looppunch.driver.build.snapshot import archives_holding
from looppunch.driver.build.workspace import Workspace
from looppunch.driver.build.wrapper.arguments import LANGUAGES, UNITS
from looppunch.rewriter.catalog import Catalog
from looppunch.rewriter.cpp.survey import has_extra
from looppunch.rewriter.frontend.layout import Layout
from looppunch.rewriter.transforms.registry import REPAIRS, STRATEGIES


@dataclass(frozen=True)
class Survey:
    """What the original's build showed about the project."""

    catalog: Catalog
    compilers: tuple[str, ...]
    outside: dict[str, tuple[int, int]]  # stamps of the compilers, and of the headers outside the tree
    generated: frozenset[str]  # sources that the build writes, and that so cannot be edited
    notes: tuple[str, ...]
    identities: tuple[str, ...]  # what each compiler really runs
    strings: frozenset[str]  # the one-word string literals of the sources, among them the variables that they read
    read: frozenset[str]  # the project's files that the compiler read
    linked: dict[int, str]  # the sources of the units that a binary may hold, by the catalog's numbers
    unread: tuple[str, ...]  # those of the units that could not be read

    @property
    def toolchain(self) -> str:
        return digest_of(self.outside, _surroundings(), self.identities)

    def units_with(self, targets: Collection[str], functions: Collection[str]) -> tuple[str, ...]:
        """Return the sources of the linked units that may hold these targets, or these functions with loops."""
        analyses, everything = self.catalog.analyses, self.catalog.targets.items()
        marks = (each.mark for name, each in everything if name in targets or {*each.functions} & {*functions})
        holding = {self.linked[unit] for mark in marks for unit, _ in analyses.sites[mark] if unit in self.linked}
        return tuple(sorted({*holding, *self.unread}))


@dataclass(frozen=True)
class UnitLayout:
    """A unit ready for profiling. `key` is the compiler wrapper's name for it."""

    key: str
    unit: Unit
    layout: Layout


def take_survey(builder: Builder, jobs: int, *, layouts: bool) -> tuple[Survey, list[UnitLayout]]:
    """Build the original, and return its survey and, if `layouts`, its linked units laid out for profiling."""
    workspace, project = builder.workspace, builder.workspace.project
    with builder.dirs.borrow() as build_dir:
        built = build_dir.build(ORIGINAL, afresh=True)
        if built.problem:
            raise original_failed(built, project.config.build)
        compiles = [step for step in build_dir.steps.values() if step["kind"] == "compile"]
        readable = [step for step in compiles if step["language"] in UNITS.values()]
        units = {  # a probe of the compiler is cleared away afterwards
            step["unit"]: Unit(
                (step["compiler"],),
                tuple(step["flags"]),
                Path(step["directory"]),
                Path(step["source"]),
                step["language"],
            )
            for step in readable
            if os.path.exists(step["source"]) and os.path.isdir(step["directory"])
        }
        if not units:
            raise OriginalError(
                f"the build compiled no C file:\n  $ {project.config.build}\n{built.log_end(5)}"
                "`build` must compile the program from its sources, with a compiler called cc, gcc or clang. "
                "If it finds everything up to date, make it clean first. Compilers are seen through LD_PRELOAD, which "
                "does not reach into a container or a static program."
            )
        seen = (step for step in readable if step["unit"] in units and "size" in step)
        found = discover(
            build_dir.folder,
            list(units.values()),
            workspace.out.work,
            jobs=jobs,
            layouts=layouts,
            known={units[step["unit"]]: Plain(step["names"], step["size"]) for step in seen},
            check=workspace.runner.check,
            writable=writable_paths(project.config, project.snapshot.root, ()) or (),
        )
        linked = _linked_units(workspace, built, found)
        compilers = tuple(sorted({step["compiler"] for step in compiles}))
        reads = {path for step in compiles for path in step["reads"]}
        inside = {path for path in reads if path.startswith(f"{workspace.out.folder}/")}
        texts = (Path(path).read_text(encoding="latin-1") for path in inside if os.path.isfile(path))
        survey = Survey(
            catalog=found.catalog,
            compilers=compilers,
            outside=stamps({*compilers, *reads - inside}),
            notes=(
                *_notes(build_dir, found.problems),
                *_stale_libraries(workspace, build_dir, found.catalog.sources),
                *[f"the build goes on without something. {built.denied}"] * bool(built.denied),
            ),
            read=frozenset(os.path.relpath(path, build_dir.folder) for path in inside),
            linked={number: os.path.relpath(unit.source, build_dir.folder) for unit, number in linked.items()},
            unread=tuple(os.path.relpath(unit.source, build_dir.folder) for unit in found.problems),
            identities=_identities(workspace, compilers),
            strings=frozenset(word for text in texts for word in re.findall(r'"([A-Za-z_]\w*)"', text)),
            generated=_generated(workspace, build_dir, found.catalog.sources),  # last, since it may build again
        )
    builder.remember(ORIGINAL, built)
    keep_survey(workspace, survey)
    return survey, [
        UnitLayout(key, unit, found.layouts[unit]) for key, unit in units.items() if layouts and unit in linked
    ]


def keep_survey(workspace: Workspace, survey: Survey) -> None:
    """Save a survey for later commands, with what has been analysed so far."""
    write_whole(_cache_path(workspace), pickle.dumps(survey))


def cached_survey(builder: Builder) -> Survey | None:
    """Return an earlier command's survey, if neither the project nor the toolchain has changed since."""
    path = _cache_path(builder.workspace)
    try:
        survey: Survey = pickle.loads(path.read_bytes())
        path.touch()
    except (OSError, EOFError, pickle.UnpicklingError):
        return None
    if (survey.outside, survey.identities) != (
        stamps(survey.outside),
        _identities(builder.workspace, survey.compilers),
    ):
        return None
    return survey


def _cache_path(workspace: Workspace) -> Path:
    package, project = Path(str(files("looppunch.rewriter"))), workspace.project
    code = stamps({*map(str, package.rglob("*.py")), __file__}), [*STRATEGIES, *REPAIRS], has_extra()
    name = digest_of(project.digest, project.config.build, _surroundings(), code)
    return workspace.out.cache / "builds" / name


def _identities(workspace: Workspace, compilers: Collection[str]) -> tuple[str, ...]:
    """Return each compiler's version and the command that it would run, which ccache or a script may hide."""
    asked = ([each, "-###", "-E", "-x", "c", os.devnull] for each in compilers)
    return tuple(digest_of(workspace.tool(argv, Path("/"))[2]) for argv in asked)


def _surroundings() -> list[str | None]:
    return [*map(os.environ.get, BUILD_VARIABLES), *map(shutil.which, ("cc", "gcc", "clang"))]


def _linked_units(workspace: Workspace, built: Built, found: Discovery) -> dict[Unit, int]:
    """Return the units with their numbers, less those that the symbol tables show to be in no binary."""
    units, symbols = {unit: number for number, unit in enumerate(found.units)}, set[str]()
    paths = (workspace.blobs.path(entry.content) for entry in built.files.values() if entry.kind == "file")
    for path in (path for path in paths if head(path, 4) == b"\x7fELF"):
        listed = workspace.tool(["nm", "-aP", str(path)])[1]
        if not re.search(r"\.c a ", listed):  # with the names of its sources, it may have lost any other
            return units
        symbols.update(line.partition(" ")[0] for line in listed.splitlines())

    def may_be_linked(unit: Unit) -> bool:
        names = {each.name for each in found.catalog.analyses.outlines[units[unit]].linked if not each.is_static}
        keeps_names = unit.language == "c" and not any(flag.startswith("-flto") for flag in unit.flags)
        return not (names and keeps_names and symbols.isdisjoint([*names, unit.source.name]))

    return {unit: number for unit, number in units.items() if may_be_linked(unit)} or units


def _generated(workspace: Workspace, build_dir: BuildDir, sources: Mapping[str, bytes]) -> frozenset[str]:
    """Return the sources that the build writes. One that it may only have touched is edited, and built again."""
    entries = workspace.project.snapshot.entries
    generated = {name for name, text in sources.items() if name not in entries or entries[name].content != digest(text)}
    doubtful = {name: sources[name] + b"\n" for name in sources.keys() - generated if not build_dir.mirror.holds(name)}
    if doubtful:
        build_dir.build(BuildSpec.of(doubtful, workspace.blobs), afresh=True)
        paths = {name: build_dir.folder / name for name in doubtful}
        generated |= {name for name, path in paths.items() if not path.exists() or path.read_bytes() != doubtful[name]}
    return frozenset(generated)


def _stale_libraries(workspace: Workspace, build_dir: BuildDir, compiled: Collection[str]) -> tuple[str, ...]:
    snapshot = workspace.project.snapshot
    archives = archives_holding(snapshot, workspace.blobs, snapshot.entries.keys() - set(compiled))
    return tuple(
        f"the build did not make {name} again, so the loops of {first_few(sorted(sources), 5)} are left alone. "
        "To include them, delete that library, or have `build` make it."
        for name, sources in archives.items()
        if build_dir.mirror.holds(name)
    )


def _notes(build_dir: BuildDir, problems: Mapping[Unit, str]) -> tuple[str, ...]:
    """Return notes on the units that could not be read, and on those that are not C."""
    steps, prefix = build_dir.steps.values(), f"{build_dir.folder}/"
    paths = [Path(name) for name, _ in build_dir.mirror.scan()]
    objects = {path.name.partition(".")[0] for path in paths if path.suffix == ".o"}
    foreign = {step["source"] for step in steps if step.get("language") == LANGUAGES[".S"]}
    foreign |= {name for step in steps for name in step.get("sources", ()) if name.endswith(".s")}
    foreign |= {str(path) for path in paths if path.suffix in (".s", ".asm") and path.stem in objects}  # by as, or nasm
    notes = [f"{unit.source} could not be read, so its loops are left alone: {why}" for unit, why in problems.items()]
    if foreign:
        notes.append(f"Assembly files are compiled and left alone: {first_few(sorted(foreign), 5)}")
    return tuple(note.replace(prefix, "") for note in notes)
