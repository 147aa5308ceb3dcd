"""Finds a project's loops by running its own preprocessor.

Each unit is preprocessed twice. The first run, which a build may already have made, says which files it reads. Those of
the project are then marked (see `rewriter.marking`) in an overlay: a tree of links to the project, in which only they
are real files. The second run reads the overlay, and its output goes to the rewriter.
"""

import hashlib
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from looppunch.driver.base import landlock
from looppunch.driver.base.parallel import in_processes
from looppunch.driver.build.wrapper.compiler import code_size
from looppunch.rewriter.analyses import Task, UnitText, program_of, surveyor_of
from looppunch.rewriter.applied import without_edits
from looppunch.rewriter.catalog import Catalog, build_catalog
from looppunch.rewriter.emit.line_numbers import line_macros
from looppunch.rewriter.frontend.layout import Layout, Span, lay_out
from looppunch.rewriter.frontend.marking import MARK, MarkedFile, mark_file, strip_marks
from looppunch.rewriter.frontend.stream import included_files
from looppunch.rewriter.frontend.unused import without_unused_functions
from looppunch.rewriter.survey import Survey

GENERATED = "the build writes this file, so an edit to it would be lost; perforate what it is generated from"
_PATH_OPTIONS = ("-I", "-iquote", "-isystem", "-idirafter", "-include", "-imacros")
_OUTPUT_OPTIONS = re.compile(
    r"-(P|C|CC|H|d[DMNIU]|g3|ggdb3|save-temps.*|fdirectives-only|Werror.*|Wp,-M.*|pedantic-errors)"
)
_SECONDS = 300
_FUNCTIONS_A_TASK = 20  # so that a large unit, such as a single-header library, is shared among the workers
_TASKS_A_WORKER = 5  # of one unit; each starts with a pass over all its marks


@dataclass(frozen=True)
class Unit:
    """One compilation. `flags` hold no -c, -o, -M… or source; `source` is absolute or relative to `directory`."""

    compiler: tuple[str, ...]
    flags: tuple[str, ...]
    directory: Path
    source: Path
    language: str = "c"


@dataclass(frozen=True)
class Discovery:
    catalog: Catalog
    layouts: dict[Unit, Layout]
    problems: dict[Unit, str]  # why a unit could not be preprocessed
    units: tuple[Unit, ...]  # the others, as the catalog numbers them
    patched: tuple[str, ...] = ()  # the files that were read without the edits that they hold


def note_on_patched(names: Iterable[str]) -> str:
    return (
        f"looppunch's edits in {', '.join(sorted(names))} are set aside: variants start from the exact program, "
        "and loops are named by their lines in it"
    )


class _Unreadable(Exception):
    """A unit cannot be preprocessed."""


@dataclass(frozen=True)
class Plain:
    """What the first run found: the files as the compiler spelled them, and how much text they gave."""

    files: Sequence[str]
    size: int


@dataclass(frozen=True)
class _Work:
    root: Path
    overlay: Path
    files: Mapping[int, MarkedFile]
    layouts: bool
    preprocess: Callable[..., bytes]


@dataclass(frozen=True)
class _Result:
    text: UnitText
    outline: Survey
    layout: Layout | None
    line_macros: frozenset[str]
    fragments: frozenset[Path]


def discover(
    root: Path,
    units: Sequence[Unit],
    scratch: Path,
    *,
    jobs: int = 1,
    layouts: bool = False,
    known: Mapping[Unit, Plain] | None = None,
    check: Callable[[], None] | None = None,
    writable: Sequence[str] = (),
) -> Discovery:
    """Return the catalog of the units' loops, and with `layouts` the units laid out for profiling.

    `known` has first runs that need not be repeated. `check` may raise, to end the work. The preprocessor may
    write only in `scratch` and the `writable` paths.
    """
    root, units, known = root.resolve(), list(dict.fromkeys(units)), known or {}
    scratch.mkdir(parents=True, exist_ok=True)
    preprocess = partial(_preprocess, scratch.resolve(), writable)
    with ThreadPoolExecutor(max(jobs, 1)) as threads:
        found = threads.map(lambda unit: known.get(unit) or _first_run(preprocess, unit), units)
        first_runs = dict(zip(units, found, strict=True))
    problems = {unit: run for unit, run in first_runs.items() if isinstance(run, str)}
    plains = {unit: run for unit, run in first_runs.items() if isinstance(run, Plain)}
    spelled = {*map(Path, {name for plain in plains.values() for name in plain.files})}
    real = sorted({path for path in map(Path.resolve, spelled) if path.is_relative_to(root) and path.is_file()})
    written = {path.relative_to(root).as_posix(): path.read_bytes() for path in real}
    exact = {name: without_edits(name, text) for name, text in written.items()}
    patched = tuple(name for name in written if exact[name] != written[name])
    files = [mark_file(number, name, text) for number, (name, text) in enumerate(exact.items())]
    with tempfile.TemporaryDirectory(prefix="overlay-", dir=scratch) as folder:
        work = _Work(root, Path(folder).resolve(), dict(enumerate(files)), layouts, preprocess)
        _build_overlay(work, {path.resolve() for path in {unit.directory for unit in plains}}, spelled)
        if patched:
            _write_overlay(work, exact)
            plains = {unit: _resized(work, unit, plain) for unit, plain in plains.items()}
        _write_overlay(work, {file.source.path: file.overlay() for file in files})
        runs = sorted(plains.items(), key=lambda run: -run[1].size)
        done = in_processes(lambda number: _second_run(work, *runs[number]), range(len(runs)), jobs, check)
    outcomes = dict.fromkeys(plains, "") | {unit: outcome for (unit, _), outcome in zip(runs, done, strict=True)}
    problems.update((unit, outcome) for unit, outcome in outcomes.items() if isinstance(outcome, str))
    results = {unit: outcome for unit, outcome in outcomes.items() if isinstance(outcome, _Result)}
    return replace(_gather(work, results, problems), patched=patched)


def analyse(catalog: Catalog, targets: Iterable[str], jobs: int, check: Callable[[], None] | None = None) -> bool:
    """Analyse these targets now, side by side, and not one by one when asked. Return whether any needed it."""
    analyses, tasks = catalog.analyses, []
    for unit, braces in analyses.tasks(catalog.targets[name].mark for name in targets if name in catalog.targets):
        size = max(_FUNCTIONS_A_TASK, len(braces) // (_TASKS_A_WORKER * jobs))
        tasks += [Task(unit, braces[at : at + size]) for at in range(0, len(braces), size)]
    for task, surveys in zip(tasks, in_processes(analyses.perform, tasks, jobs, check), strict=True):
        analyses.accept(task, surveys)
    return bool(tasks)


def _gather(work: _Work, results: dict[Unit, _Result], problems: dict[Unit, str]) -> Discovery:
    outlines = [result.outline for result in results.values()]
    fragments = {path for result in results.values() for path in result.fragments if path.is_relative_to(work.root)}
    catalog = replace(
        build_catalog([*work.files.values()], [result.text for result in results.values()], outlines),
        line_macros=frozenset(name for result in results.values() for name in result.line_macros),
        fragments=frozenset(path.relative_to(work.root).as_posix() for path in fragments),
    )
    ids = {str(target.mark): name for name, target in catalog.targets.items()}

    def named(spans: Iterable[Span]) -> tuple[Span, ...]:
        return tuple(replace(span, loop=ids[span.loop]) for span in spans)

    layouts = {
        unit: replace(layout, loops=named(layout.loops), branches=named(layout.branches))
        for unit, result in results.items()
        if (layout := result.layout)
    }
    return Discovery(catalog, layouts, problems, tuple(results))


def _preprocess(scratch: Path, writable: Sequence[str], unit: Unit, *options: str) -> bytes:
    flags = [flag for flag in unit.flags if not _OUTPUT_OPTIONS.fullmatch(flag)]
    source = f"./{unit.source}" if str(unit.source).startswith(("-", "@")) else str(unit.source)
    command = [*unit.compiler, *flags, "-E", "-w", *options, "-x", unit.language, source]
    env = os.environ | {"TMPDIR": str(scratch), "CCACHE_DISABLE": "1"}

    def run() -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(command, cwd=unit.directory, env=env, input=b"", capture_output=True, timeout=_SECONDS)

    try:
        done = landlock.confined([str(scratch), *writable], run)
    except OSError as error:
        raise _Unreadable(f"cannot run {command[0]} in {unit.directory}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise _Unreadable(f"{command[0]} did not finish preprocessing in {_SECONDS} s") from None
    if done.returncode:
        raise _Unreadable(done.stderr.decode(errors="replace").strip()[:4000] or f"{command[0]} failed")
    return done.stdout


def _path(unit: Unit, name: str) -> Path:
    return unit.directory.resolve() / os.fsdecode(name.encode("latin-1"))


def _first_run(preprocess: Callable[[Unit], bytes], unit: Unit) -> Plain | str:
    try:
        if (unit.directory / unit.source).is_file():
            with (unit.directory / unit.source).open("rb") as file:
                if file.read(2) in (b"\xff\xfe", b"\xfe\xff"):
                    return f"{unit.source} is UTF-16 text, which the compiler does not read; save it as UTF-8"
        text = preprocess(unit)
    except (_Unreadable, OSError) as error:
        return str(error)
    names = [os.fsdecode(name.encode("latin-1")) for name in included_files(text.decode("latin-1"))]
    folder = unit.directory.resolve()
    return Plain([os.path.join(folder, name) for name in [str(unit.source), *names] if name[0] != "<"], code_size(text))


def _inside(overlay: Path, path: Path) -> Path:
    return overlay / path.relative_to("/")


def _build_overlay(work: _Work, directories: Collection[Path], spelled: Collection[Path]) -> None:
    """Mirror each folder on the way to a marked file or a working directory, and link to everything else in it."""
    marked = {work.root / file.source.path for file in work.files.values()}
    folders = {folder for path in {*directories, *(path.parent for path in marked)} for folder in (path, *path.parents)}
    passed = {folder for path in {path.parent for path in spelled} for folder in (path, *path.parents)}
    passed = {Path(os.path.normpath(path)) for path in passed}
    folders |= {path for path in passed if path.is_relative_to(work.root) and path.is_dir() and path.resolve() == path}
    entries = {
        path for path in {*passed, *(Path(os.path.normpath(path)) for path in spelled)} if path.parent in folders
    }
    for folder in sorted(folders):
        _inside(work.overlay, folder).mkdir(exist_ok=True)
        if folder.is_relative_to(work.root) or folder in directories:
            entries.update(path for path in folder.iterdir() if path.suffix != ".o")
    for entry in entries - folders - marked:
        target = entry.resolve() if entry.is_symlink() and entry.exists() else entry
        _inside(work.overlay, entry).symlink_to(
            _inside(work.overlay, target) if target in folders or target in marked else target
        )


def _write_overlay(work: _Work, texts: Mapping[str, bytes]) -> None:
    absolute = re.compile(rb'(#[ \t]*include[ \t]*["<])(?=' + re.escape(os.fsencode(work.root)) + b"/)")
    for name, text in texts.items():
        moved = absolute.sub(lambda match: match[1] + os.fsencode(work.overlay), text)
        _inside(work.overlay, work.root / name).write_bytes(moved)


def _resized(work: _Work, unit: Unit, plain: Plain) -> Plain:
    """Return the first run's result for the overlay's texts. If they fail, the second run will say why."""
    try:
        return replace(plain, size=code_size(work.preprocess(_in_overlay(work, unit))))
    except _Unreadable:
        return plain


def _in_overlay(work: _Work, unit: Unit) -> Unit:
    def moved(text: str) -> str:
        path = Path(text)
        if not path.is_absolute() or not path.resolve().is_relative_to(work.root):
            return text
        return str(_inside(work.overlay, path.parent.resolve() / path.name if path.is_file() else path.resolve()))

    flags = list(unit.flags)
    for index, flag in enumerate(unit.flags):
        option = next((option for option in _PATH_OPTIONS if flag.startswith(option + "/")), None)
        if option:
            flags[index] = option + moved(flag[len(option) :])
        elif index and unit.flags[index - 1] in _PATH_OPTIONS:
            flags[index] = moved(flag)
    program = unit.compiler[0]
    compiler = (str(unit.directory.resolve() / program) if "/" in program else program, *unit.compiler[1:])
    folder = _inside(work.overlay, unit.directory.resolve())
    return Unit(compiler, tuple(flags), folder, Path(moved(str(unit.source))), unit.language)


def _second_run(work: _Work, unit: Unit, plain: Plain) -> _Result | str:
    try:
        marked = work.preprocess(_in_overlay(work, unit), "-dD").replace(os.fsencode(work.overlay), b"")
        size = code_size(re.sub(MARK.encode(), b"", marked))
        is_alike = size == plain.size or size == code_size(work.preprocess(unit))  # the build's may have had -C or -P
    except _Unreadable as error:
        return "its loops cannot be traced through its macros: " + strip_marks(str(error)).replace(
            str(work.overlay), ""
        )
    if not is_alike:
        return "its loops cannot be traced through its macros, which expand differently once they are marked"
    strict = any("declaration-after-statement" in flag and "no-" not in flag for flag in unit.flags)
    kept = UnitText.of(without_unused_functions(marked.decode("latin-1")), strict)
    program = program_of(kept)
    stream, outline, layout = program.stream, surveyor_of(kept, work.files).outline(), None
    if work.layouts:
        name = f"looppunch-{hashlib.sha256(repr(unit).encode()).hexdigest()[:16]}.c"
        loops = {each.position: str(each.mark) for each in outline.occurrences if each.brace >= 0}
        layout = lay_out(stream, program.outline, loops, name)
    fragments = frozenset(_path(unit, name).resolve() for name in stream.nested_files)
    return _Result(kept, outline, layout, line_macros(stream.macros), fragments)
