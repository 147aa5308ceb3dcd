"""Build commands that a project's files suggest, the likeliest first. Each asks for an optimised build.

A command runs again for each variant, so a slow configuring step is skipped once it has been done.
"""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from looppunch.driver.base.files import CONFIG_NAME, OUT_NAME

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
BUILD_FOLDER = "build-release"
SOURCE_FOLDERS = (".", "src", "source", "lib")
MOST_LOOSE_FILES = 60
MOST_PROGRAMS = 4
MOST_SUBFOLDERS = 6
AUXILIARY_PATH = re.compile(r"test|fuzz|check|bench|example|demo|util|tool|gen", re.IGNORECASE)
FOREIGN_FOLDER = re.compile(r"(^|/)(docs?|deps|contrib|vendor|extern\w*|(third|3rd).?party)(/|$)", re.IGNORECASE)
# These mark a folder that a build or `generate` wrote, whose Makefile may name the user's own tree.
GENERATED_MARKS = ("CMakeCache.txt", "config.status", CONFIG_NAME)

_NOT_CODE = re.compile(r'/\*.*?\*/|//[^\n]*|"(?:[^"\\\n]|\\.)*"', re.DOTALL)
_MAIN = re.compile(r"\bmain\s*\([^()]*\)\s*(?:[\w\s*\[\],]+;\s*)*\{")


@dataclass(frozen=True)
class Guess:
    system: str
    command: str


def guess_builds(root: Path, program: str | None = None) -> Iterator[Guess]:
    """`program` is the executable's path, where the user has named it."""
    is_made = _has_makefile(root)
    if is_made and not (root / "CMakeCache.txt").exists():
        yield Guess("Make", "make")
        if program and re.fullmatch(r"[\w./+-]+", program):
            yield Guess("Make", f"make {program}")
    yield from _cmake_and_meson(root, ".", program)
    for configure in _configure_commands(root):
        yield Guess("configure", f"{configure} && make" if is_made else f"(test -f Makefile || {configure}) && make")
    folders = _build_subfolders(root, program)[:MOST_SUBFOLDERS]
    likely = [folder for folder in folders if _holds(folder, program) or not _is_auxiliary(folder)]
    for folder in likely:
        yield from _subfolder_builds(root, folder, program)
    yield from _loose_files(root, program)
    for folder in folders[len(likely) :]:
        yield from _subfolder_builds(root, folder, program)


def compile_files(root: Path, files: Sequence[str], program: str | None = None) -> Guess:
    """One call of cc, with the flags that the files' own text asks for."""
    text = "".join(source_text(root / name) for name in files)
    flags = ["-O2"]
    flags += ["-Iinclude"] * (root / "include").is_dir()
    flags += ["-fopenmp"] * bool(re.search(r"#\s*(pragma\s+omp|include\s*<omp\.h>)", text))
    flags += ["-pthread"] * bool(re.search(r"#\s*include\s*<(pthread|threads)\.h>", text))
    names = [f"./{name}" if name.startswith(("-", "@")) else name for name in files]
    stem = Path(next((name for name in files if has_main(root / name)), files[0])).stem
    program = program or (f"{stem}.bin" if (root / stem).is_dir() else stem)
    folder = str(Path(program).parent)
    prepare = "" if folder == "." else f"mkdir -p {shlex.quote(folder)} && "
    return Guess("C files", prepare + shlex.join(["cc", *flags, *names, "-o", program, "-lm"]))


def source_text(path: Path) -> str:
    return path.read_text(encoding="latin-1")


def has_main(path: Path) -> bool:
    return bool(_MAIN.search(_NOT_CODE.sub(" ", source_text(path))))


def likeliest(root: Path, paths: Sequence[str], name: str | None = None) -> list[str]:
    """Programs, or their main files: the named one, then one named like the project, and tests and tools last."""

    def rank(path: str) -> tuple[bool, bool, bool, int, str]:
        stem = Path(path).stem.lower()
        is_namesake = stem == "main" or stem in root.name.lower()
        return (
            stem != Path(name or "").stem.lower(),
            not is_namesake,
            bool(AUXILIARY_PATH.search(path)),
            len(path),
            path,
        )

    return sorted(paths, key=rank)


def _build_folder(root: Path, program: str | None) -> str:
    """The folder that the program's path starts with, unless that is one of sources."""
    parts = Path(program or "").parts
    return shlex.quote(parts[0]) if len(parts) > 1 and not any((root / parts[0]).glob("*.c")) else BUILD_FOLDER


def _has_makefile(folder: Path) -> bool:
    return any((folder / name).is_file() for name in MAKEFILES)


def _cmake_and_meson(root: Path, folder: str, program: str | None) -> Iterator[Guess]:
    """CMake and Meson, where `folder` has the top file of such a project and not a part of one."""

    def is_top(name: str) -> bool:
        return (root / folder / name).is_file() and not any((root / up / name).is_file() for up in Path(folder).parents)

    source, build = _folder_word(folder), _build_folder(root, program)
    if is_top("CMakeLists.txt"):
        target = "." if (root / "CMakeCache.txt").exists() else build
        yield Guess("CMake", f"cmake -S {source} -B {target} -DCMAKE_BUILD_TYPE=Release && cmake --build {target}")
    if is_top("meson.build"):
        folders = build if folder == "." else f"{build} {source}"
        yield Guess("Meson", f"meson setup {folders} --buildtype=release && meson compile -C {build}")


def _configure_commands(root: Path) -> list[str]:
    """With libtool, a static build comes first: a shared one compiles twice, and starts its programs by a script."""
    scripts = [path for name in ("configure", "configure.ac", "configure.in") if (path := root / name).is_file()]
    if not scripts:
        return []
    if scripts[0].name != "configure":
        command = "(autoreconf -i && ./configure{})"
    else:
        command = "./configure{}" if scripts[0].stat().st_mode & 0o100 else "sh ./configure{}"
    uses_libtool = re.search(r"\b(LT_INIT|A[CM]_PROG_LIBTOOL|ltmain\.sh)\b", source_text(scripts[0]))
    return [command.format(options) for options in ([" --disable-shared", ""] if uses_libtool else [""])]


def _build_subfolders(root: Path, program: str | None) -> list[str]:
    """The subfolders with a build of their own: the named program's first, and those of tests and the like last."""
    found = []
    for path, folders, files in os.walk(root):
        folder = os.path.relpath(path, root)
        folders[:] = [name for name in folders if not name.startswith(".") and name != OUT_NAME]
        if folder != "." and any(mark in files for mark in GENERATED_MARKS):
            folders.clear()
        elif folder != "." and next(_subfolder_builds(root, folder, program), None):
            found.append(folder)
    return sorted(found, key=lambda each: (not _holds(each, program), _is_auxiliary(each), each.count("/"), each))


def _subfolder_builds(root: Path, folder: str, program: str | None) -> Iterator[Guess]:
    """A Makefile at the top runs first, since it may make a library that the subfolder's program needs."""
    if _has_makefile(root / folder):
        yield Guess("Make", "make && " * _has_makefile(root) + f"make -C {_folder_word(folder)}")
    yield from _cmake_and_meson(root, folder, program)


def _holds(folder: str, program: str | None) -> bool:
    return Path(program or "").is_relative_to(folder)


def _is_auxiliary(folder: str) -> bool:
    return bool(AUXILIARY_PATH.search(folder) or FOREIGN_FOLDER.search(folder))


def _folder_word(folder: str) -> str:
    return shlex.quote(f"./{folder}" if folder.startswith("-") else folder)


def _loose_files(root: Path, program: str | None) -> Iterator[Guess]:
    """A main file with every file that has no main, and then alone, as where it includes the others."""
    paths = (path for folder in SOURCE_FOLDERS for path in sorted((root / folder).glob("[!.]*.c")) if path.is_file())
    files = [str(path.relative_to(root)) for path in paths]
    if len(files) > MOST_LOOSE_FILES:
        return
    mains = [name for name in files if has_main(root / name)]
    others = [name for name in files if name not in mains]
    for main in likeliest(root, mains, program)[:MOST_PROGRAMS]:
        yield compile_files(root, [main, *others], program)
        if others:
            yield compile_files(root, [main], program)
