"""Stands in for the compiler during the user's build: `wrapper.py COMPILER ARGUMENTS…`.

It splits a command into one compilation for each source and a link, and logs each. A compilation is looked up in
the object cache by its preprocessed text. One that reads an edited file gets a mark for that edit, which later shows
that a binary holds the edit. Headers are never precompiled, as that would hide what a unit reads. The build's plan
comes from the file that LOOPPUNCH_PLAN names.

This file runs as a script, once for every compiler call, so it imports little and nothing of looppunch.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys

LANGUAGES = {".c": "c", ".S": "assembler-with-cpp"} | dict.fromkeys((".cc", ".cpp", ".cxx", ".c++", ".C"), "c++")
HEADERS = {".h": "c-header", ".hh": "c++-header", ".hpp": "c++-header"}
TAKES_A_VALUE = frozenset(
    """-o -x -I -D -U -L -l -T -u -z -e -B -F -MF -MT -MQ -MJ -include -imacros -isystem -iquote -idirafter -isysroot
    -iprefix -iwithprefix -imultilib -Xlinker -Xassembler -Xpreprocessor -Xclang -mllvm -target -arch --param
    --sysroot -aux-info -dumpbase -dumpdir -include-pch""".split()  # noqa: SIM905
)
LINK_ONLY = r"-[lLTuz]|-Wl,|-Xlinker|-fuse-ld|--?static|-shared|-(no-)?pie$|-rdynamic$|-[ser]$|-nostdlib$"
MAKES_NO_CODE = {"-E", "-S", "-M", "-MM", "-fsyntax-only", "-###", "-"}
PROBE = r"(^|/)(conftest[^/]*|CMakeTmp|CMakeScratch|CompilerId\w+|meson-private)(/|$)|/CMake\w*CompilerABI\.c"
MARK = "looppunch-edit-"
NOT_PRECOMPILED = b"looppunch did not precompile "
# Splitting a command leaves clang with arguments that it has no use for. gcc ignores this flag.
UNUSED_IS_FINE = "-Wno-unused-command-line-argument"


class Command:
    """A compiler's arguments, sorted by what they are for. In `link`, a number stands for that source's object."""

    def __init__(self) -> None:
        self.sources: list[tuple[str, str]] = []
        self.headers: list[tuple[str, str]] = []  # to precompile
        self.flags: list[str] = []
        self.dependency_flags: list[str] = []
        self.link: list[str | int] = []
        self.output: str | None = None
        self.links = True
        self.is_ours = True


def parse(arguments: list[str], compiler: str = "cc") -> Command:
    """Sort a compiler's arguments. Response files are read, and a precompiled header becomes its source."""
    command, language = Command(), "none"
    words = iter(_without_xclang_includes(_with_response_files(arguments)))
    included = set()
    for word in words:
        group = [word, next(words, "")] if word in TAKES_A_VALUE else [word]
        value = "".join(group)[2:]
        if word in MAKES_NO_CODE:
            command.is_ours = False
        elif word == "-c":
            command.links = False
        elif word.startswith("-o"):
            command.output = value
        elif word.startswith("-x"):
            language = value
        elif word in ("-include", "-include-pch"):
            flag, header = _header_source(*group)
            if os.path.abspath(header) not in included:
                included.add(os.path.abspath(header))
                command.flags += [flag, header]
        elif word.startswith(("-M", "-Wp,-M")):
            command.dependency_flags += group
        elif re.match(LINK_ONLY, word) and word != "-undef":
            command.link += group
        elif re.fullmatch("-W(error=)?invalid-pch|-emit-pch", group[-1]):
            continue
        elif word.startswith("-"):
            command.flags += group
            command.link += [] if word.startswith(("-include", "-imacros")) else group
        else:
            kind = (LANGUAGES | HEADERS).get(os.path.splitext(word)[1], "") if language == "none" else language
            if language == "none" and "++" in os.path.basename(compiler):
                kind = {"c": "c++", "c-header": "c++-header"}.get(kind, kind)
            if kind in LANGUAGES.values():
                command.link.append(len(command.sources))
                command.sources.append((word, kind))
            elif kind in HEADERS.values():
                command.headers.append((word, kind))
            else:
                command.is_ours &= language == "none"
                command.link.append(word)
    return command


def _with_response_files(arguments: list[str]) -> list[str]:
    """In a response file a backslash escapes any character, also between single quotes, unlike in a shell."""
    words = []
    piece = r"""\\(.)|'((?:\\.|[^'\\])*)'?|"((?:\\.|[^"\\])*)"?"""

    def unquoted(found: re.Match[str]) -> str:
        return found[1] or re.sub(r"(?s)\\(.)", r"\1", found[2] or found[3] or "")

    for word in arguments:
        if word.startswith("@") and os.path.isfile(word[1:]):
            quoted = re.finditer(rf"(?s)(?:{piece}|\S)+", os.fsdecode(_read(word[1:])))
            words += _with_response_files([re.sub(f"(?s){piece}", unquoted, each[0]) for each in quoted])
        else:
            words.append(word)
    return words


def _without_xclang_includes(words: list[str]) -> list[str]:
    """CMake hands a precompiled header to clang as `-Xclang -include-pch -Xclang FILE`."""
    text = re.sub(r"(?<![^\0])-Xclang\0(-include(?:-pch)?)\0-Xclang\0", "\\1\0", "\0".join(words))
    return text.split("\0") if words else []


def _header_source(flag: str, name: str) -> tuple[str, str]:
    """Return the flag and file that include a header as text, where `Wrapper.precompile` stood in for it."""
    for path in [name] if flag == "-include-pch" else [name + ".gch", name + ".pch"]:
        if os.path.isfile(path) and (text := _read(path)).startswith(NOT_PRECOMPILED):
            return "-include", os.fsdecode(text.removeprefix(NOT_PRECOMPILED))
    return flag, name


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _prerequisites(rule: bytes) -> set[str]:
    names = re.findall(rb"(?:\\[ #]|[^\s])+", rule.replace(b"\\\n", b" ").partition(b":")[2])
    return {os.fsdecode(re.sub(rb"\\([ #])", rb"\1", name).replace(b"$$", b"$")) for name in names}


def marks_in(binary: bytes) -> set[str]:
    """Return the marks of the edits that a binary holds."""
    return {mark.decode() for mark in re.findall(MARK.encode() + rb"[0-9a-f]{32}", binary)}


class Wrapper:
    def __init__(self, compiler: str, plan_file: str) -> None:
        self.compiler = compiler
        self.plan = json.loads(_read(plan_file))
        self.folder: str = self.plan["folder"]
        self.scratch = os.path.join(self.plan["scratch"], str(os.getpid()))
        # execve, unlike the other ways to start a program, hands intercept.c this very environment.
        self.env = {name: value for name, value in os.environ.items() if name != "LOOPPUNCH_PLAN"}

    def call(self, arguments: list[str], *, is_edited: bool = False) -> None:
        if status := subprocess.call([self.compiler, *arguments], env=self.env):
            if is_edited:
                self.log(kind="rejected")
            sys.exit(status if status > 0 else 128 - status)

    def log(self, **record: object) -> None:
        with open(self.plan["log"], "ab", buffering=0) as file:
            file.write(json.dumps(record | {"compiler": self.compiler}).encode() + b"\n")

    def key(self, *parts: str | bytes) -> str:
        """Return a digest that is the same in every build directory of this project."""
        text = b"\0".join(map(os.fsencode, parts)).replace(os.fsencode(self.scratch), b"")
        return _digest(text.replace(os.fsencode(self.folder), os.fsencode(os.path.dirname(self.folder))))

    def compile(self, command: Command, source: str, language: str, target: str) -> None:
        flags = [*command.flags, *self.plan["compile_flags"], *[UNUSED_IS_FINE] * command.links]
        subject = ["-x", language, source]
        listing = self.scratch + ".d"
        text = subprocess.run(  # with -v, stderr names the real compiler, also behind ccache or a script
            [self.compiler, *flags, "-w", "-v", "-E", "-MD", "-MF", listing, "-MT", "x", *subject],
            env={name: value for name, value in self.env.items() if name != "MAKEFLAGS"},  # which gcc would print
            capture_output=True,
        )
        if text.returncode:
            self.call([*flags, "-c", *subject, "-o", target])  # fails in the compiler's own words
            return
        reads = sorted(os.path.realpath(name) for name in _prerequisites(_read(listing)))
        marks = [MARK + _digest(_read(path)) for path in reads if path in self.plan["edited"]]
        preamble = self.preamble(marks) if language != LANGUAGES[".S"] else ""
        unit = self.key(os.getcwd(), source, *command.flags)
        status = os.stat(self.compiler)
        identity = f"{self.compiler} {status.st_size} {status.st_mtime_ns}"
        key = self.key(identity, text.stderr, text.stdout, *flags, *marks, self.plan["canary"] if marks else "")
        cached = os.path.join(self.plan["cache"], key + ".o")
        ready = self.plan["objects"].get(unit)
        # These read files that the preprocessed text does not show, or put their own paths in the object.
        is_opaque = b".incbin" in text.stdout or any(re.match("-fprofile|--coverage|-gsplit", f) for f in flags)
        reused = self.plan["may_reuse"] and bool(ready or (os.path.exists(cached) and not is_opaque))
        wanted = [] if command.links else command.dependency_flags
        if not reused:
            extra = self.including(preamble) if preamble else wanted
            self.call([*flags, *extra, "-c", *subject, "-o", target], is_edited=bool(marks))
            if os.path.isfile(target):
                shutil.copyfile(target, self.scratch + ".copy")
                os.replace(self.scratch + ".copy", cached)
        if reused or ready:
            shutil.copyfile(ready or cached, target)
        if wanted and (reused or preamble):  # apart, or the build would come to depend on the preamble's file
            self.write_dependencies(wanted, [*flags, *subject], target)
        self.log(
            kind="compile",
            unit=unit,
            directory=os.getcwd(),
            source=os.path.abspath(source),
            spelled=source,
            language=language,
            flags=command.flags,
            output=os.path.abspath(target),
            reads=reads,
            reused=reused,
        )

    def preamble(self, marks: list[str]) -> str:
        """Return the C text that puts marks in an object, and in a canary build their canaries."""
        text = ""
        for number, mark in enumerate(marks):
            folder = "".join(f"\\{byte:03o}" for byte in os.fsencode(os.path.join(self.folder, mark)))
            text += f'__asm__(".ident \\"{mark}\\"");\n'
            text += self.plan["canary"].replace("NUMBER", str(number)).replace("FOLDER", folder)
        return text

    def including(self, preamble: str) -> list[str]:
        """Return the flags that put a preamble before a unit. A canary build is never shipped, so it may warn."""
        with open(self.scratch + ".h", "w") as file:
            file.write("#pragma GCC system_header\n" + preamble)
        return ["-include", self.scratch + ".h", *["-w"] * bool(self.plan["canary"])]

    def precompile(self, command: Command, header: str, language: str) -> None:
        """Write a note of the header's path in place of a precompiled header. gcc passes over such a file."""
        target = command.output or header + ".gch"
        if command.dependency_flags:
            self.write_dependencies(command.dependency_flags, [*command.flags, "-x", language, header], target)
        with open(target, "wb") as file:
            file.write(NOT_PRECOMPILED + os.fsencode(os.path.abspath(header)))
        self.log(kind="header", output=os.path.abspath(target))

    def write_dependencies(self, wanted: list[str], arguments: list[str], target: str) -> None:
        if not any(word.startswith(("-MF", "-Wp,")) for word in wanted):
            wanted = [*wanted, "-MF", os.path.splitext(target)[0] + ".d"]
        if not any(word.startswith(("-MT", "-MQ")) for word in wanted):
            wanted = [*wanted, "-MQ", target]
        self.call([*arguments, *wanted, "-w", "-E", "-o", self.scratch + ".i"])
        os.unlink(self.scratch + ".i")

    def link(self, command: Command) -> None:
        output = os.path.abspath(command.output or "a.out")
        objects = [f"{self.scratch}-{number}.o" for number in range(len(command.sources))]
        for (source, language), target in zip(command.sources, objects, strict=True):
            self.compile(command, source, language, target)
        words = [objects[word] if isinstance(word, int) else word for word in command.link]
        is_partial = any(re.fullmatch("-r|-Wl,(.*,)?(-r|-i|--relocatable)(,.*)?", word) for word in words)
        kept = [word for word in words if word not in self.plan["dropped_link_flags"]]
        self.call([*kept, *([] if is_partial else self.plan["link_flags"]), UNUSED_IS_FINE, "-o", output])
        if os.path.isfile(output):
            given = [os.path.abspath(word) for word in words if word.endswith(".s")]
            self.log(kind="link", output=output, marks=sorted(marks_in(_read(output))), sources=given)


def main() -> None:
    name, arguments = sys.argv[1], sys.argv[2:]
    compiler = shutil.which(name)
    if not compiler:
        print(f"{name}: command not found", file=sys.stderr)
        sys.exit(127)
    wrapper = Wrapper(os.path.abspath(compiler), os.environ.pop("LOOPPUNCH_PLAN"))
    command = parse(arguments, name)
    files = [word for word in command.link if isinstance(word, str) and os.path.isfile(word)]
    files = [word for word in files if word not in command.flags]
    inputs = [*files, *(path for path, _ in command.sources + command.headers)]
    places = [os.path.abspath(path).removeprefix(wrapper.folder) for path in [*inputs, command.output or "."]]
    if not inputs or any(re.search(PROBE, place) for place in places):
        os.execve(compiler, [compiler, *arguments], wrapper.env)
    if not command.is_ours or (files and not command.links):
        wrapper.call(arguments)
        if command.output:
            wrapper.log(kind="other", output=os.path.abspath(command.output), sources=[*map(os.path.abspath, files)])
    elif not command.sources and not files:
        for header, language in command.headers:
            wrapper.precompile(command, header, language)
    elif command.links:
        wrapper.link(command)
    else:
        for source, language in command.sources:
            stem = os.path.splitext(os.path.basename(source))[0]
            wrapper.compile(command, source, language, command.output or stem + ".o")


if __name__ == "__main__":
    main()
