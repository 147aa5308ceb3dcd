"""Build commands that a project's files suggest, the likeliest first. Each asks for an optimised build.

A command runs again for each variant, so a slow configuring step is skipped once it has been done.
"""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
BUILD_FOLDER = "build-release"
SOURCE_FOLDERS = (".", "src", "source", "lib")
MOST_LOOSE_FILES = 60
MOST_PROGRAMS = 4
SIDE_SHOW = re.compile(r"test|bench|fuzz|example|demo|check|util|tool|gen", re.IGNORECASE)

_NOT_CODE = re.compile(r'/\*.*?\*/|//[^\n]*|"(?:[^"\\\n]|\\.)*"', re.DOTALL)
_MAIN = re.compile(r"\bmain\s*\([^()]*\)\s*(?:[\w\s*\[\],]+;\s*)*\{")


@dataclass(frozen=True)
class Guess:
    system: str
    command: str


def guess_builds(root: Path, program: str | None = None) -> Iterator[Guess]:
    """`program` is the executable's path, where the user has named it."""
    is_made = any((root / name).is_file() for name in MAKEFILES)
    if is_made and not (root / "CMakeCache.txt").exists():
        yield Guess("Make", "make")
        if program and re.fullmatch(r"[\w./+-]+", program):
            yield Guess("Make", f"make {program}")
    if (root / "CMakeLists.txt").is_file():
        folder = "." if (root / "CMakeCache.txt").exists() else _build_folder(program)
        yield Guess("CMake", f"cmake -S . -B {folder} -DCMAKE_BUILD_TYPE=Release && cmake --build {folder}")
    if (root / "meson.build").is_file():
        folder = _build_folder(program)
        yield Guess("Meson", f"meson setup {folder} --buildtype=release && meson compile -C {folder}")
    if configure := _configure(root):
        yield Guess("configure", f"{configure} && make" if is_made else f"(test -f Makefile || {configure}) && make")
    if not is_made:
        for folder in SOURCE_FOLDERS[1:3]:
            if any((root / folder / name).is_file() for name in MAKEFILES):
                yield Guess("Make", f"make -C {folder}")
    yield from _loose_files(root, program)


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
        return stem != Path(name or "").stem.lower(), not is_namesake, bool(SIDE_SHOW.search(path)), len(path), path

    return sorted(paths, key=rank)


def _build_folder(program: str | None) -> str:
    parts = Path(program or "").parts
    return shlex.quote(parts[0]) if len(parts) > 1 else BUILD_FOLDER


def _configure(root: Path) -> str | None:
    if (root / "configure").is_file():
        return "./configure" if (root / "configure").stat().st_mode & 0o100 else "sh ./configure"
    if (root / "configure.ac").is_file() or (root / "configure.in").is_file():
        return "(autoreconf -i && ./configure)"
    return None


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
