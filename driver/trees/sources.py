"""The project's loops, for the commands that need no config.

With a config they come from the project's own build. Without one, or with --cflags, the files are preprocessed as
compile_commands.json says, or else with `cc`.
"""

import json
import os
import shlex
import tempfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from looppunch.driver.base.errors import UsageError
from looppunch.driver.base.files import CONFIG_NAME
from looppunch.driver.base.parallel import cores
from looppunch.driver.base.progress import Progress
from looppunch.driver.build.discovery import Unit, analyse, discover, note_on_patched
from looppunch.driver.build.workspace import host_compiler
from looppunch.driver.build.wrapper.arguments import HEADERS, UNITS, parse
from looppunch.driver.storage.output_dir import remembered_flags, writable_output
from looppunch.driver.trees.applied import project_files
from looppunch.rewriter.catalog import Catalog

DATABASES = ("compile_commands.json", "*/compile_commands.json")
LAUNCHERS = ("ccache", "sccache", "distcc")


@dataclass(frozen=True)
class Sources:
    """`generated` files are written by the build. `program` is the executable that it makes, where that is known."""

    catalog: Catalog
    generated: frozenset[str] = frozenset()
    program: str = ""


def find_sources(
    root: Path, wanted: Collection[str], cflags: str | None, progress: Progress, *, analysed: bool = False
) -> Sources:
    """Return the loops of at least the `wanted` files, or of all files if none is named.

    With `analysed`, those files' loops are all analysed at once, which is quicker than asking about each.
    """

    def targets(catalog: Catalog) -> list[str]:
        return [name for name, each in catalog.loops.items() if analysed and (not wanted or each.file in wanted)]

    if cflags is None and ((root / CONFIG_NAME).exists() or remembered_flags(root)):
        from looppunch.driver.execute.session import Options, open_session

        with writable_output(root), open_session(root, Options(progress=progress)) as session:
            survey, program = session.survey(), session.project.program
            session.analyse(targets(survey.catalog))
        if not wanted or any(name in survey.catalog.sources for name in wanted):
            return Sources(survey.catalog, survey.generated, program)
    catalog = _preprocess(root, wanted, cflags, progress)
    analyse(catalog, targets(catalog), cores())
    return Sources(catalog)


def _preprocess(root: Path, wanted: Collection[str], cflags: str | None, progress: Progress) -> Catalog:
    try:
        flags = tuple(parse(shlex.split(cflags or "")).flags)
    except ValueError:
        raise UsageError("--cflags: a quote is never closed") from None
    compiler = tuple(shlex.split(os.environ.get("CC", ""))) or (host_compiler(),)
    guesses = ("-I.", *(["-Iinclude"] if (root / "include").is_dir() else []))

    def unit(name: str) -> Unit:
        return Unit(compiler, flags + guesses, root, root / name, _language(name, compiler[0]))

    units = list(_database(root)) if cflags is None else []
    units = units or [unit(name) for name in sorted(project_files(root)) if Path(name).suffix in UNITS]
    if wanted and all(Path(name).suffix in UNITS for name in wanted):
        units = [each for each in units if os.path.relpath(each.directory / each.source, root) in wanted]
    with tempfile.TemporaryDirectory(prefix="looppunch-") as scratch:
        jobs = cores()
        found = discover(root, units, Path(scratch), jobs=jobs)
        tried = {os.path.relpath(each.directory / each.source, root) for each in units}
        if unseen := [name for name in wanted if name not in found.catalog.sources and name not in tried]:
            units = list(dict.fromkeys([*units, *map(unit, unseen)]))
            (Path(scratch) / "again").mkdir()
            found = discover(root, units, Path(scratch) / "again", jobs=jobs)
    if not units:
        raise UsageError(f"there is no C file in {root}. Run looppunch in the project's folder, or name a header")
    for each, problem in found.problems.items():
        name = os.path.relpath(each.directory / each.source, root)
        message = f"{name} cannot be preprocessed:\n{problem.strip()}\n"
        if name in wanted or len(found.problems) == len(units):
            raise UsageError(message + 'Give its flags, as in --cflags "-Iinclude -DNAME", or run `looppunch init`.')
        progress.say(f"Note: {message}Its loops are left out; --cflags gives it flags.")
    if found.patched:
        progress.say(f"Note: {note_on_patched(found.patched)}")
    return found.catalog


def _language(name: str, compiler: str) -> str:
    return "c++" if "++" in (UNITS | HEADERS).get(Path(name).suffix, "") + Path(compiler).name else "c"


def _database(root: Path) -> Iterator[Unit]:
    path = next((path for pattern in DATABASES for path in sorted(root.glob(pattern))), None)
    if not path:
        return
    try:
        for entry in json.loads(path.read_text(encoding="utf-8-sig")):
            words: Sequence[str] = entry.get("arguments") or shlex.split(entry["command"])
            words = words[Path(words[0]).name in LAUNCHERS :]
            directory = (path.parent / entry["directory"]).resolve()
            source = Path(os.path.normpath(directory / entry["file"]))
            if source.suffix in UNITS and source.is_relative_to(root) and source.exists() and directory.is_dir():
                yield Unit(
                    (words[0],),
                    tuple(parse(list(words[1:]), words[0], str(directory)).flags),
                    directory,
                    source,
                    _language(source.name, words[0]),
                )
    except (ValueError, KeyError, IndexError, TypeError, AttributeError) as error:
        raise UsageError(
            f"{path.relative_to(root)} is no compilation database ({error!r}); make it again, or give --cflags"
        ) from None
