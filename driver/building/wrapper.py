"""Stands in for the compiler during the user's build: `wrapper.py COMPILER ARGUMENTS…`.

It splits a command into one compilation for each source and a link, and logs each. A compilation is looked up in
the object cache by its preprocessed text. One that reads an edited file gets a mark for that edit, which is how a
binary later proves that it holds the edit. The build's plan (see slot.py) comes from the file in LOOPPUNCH_PLAN.

This file runs as a script, once for every compiler call, so it imports little and nothing of looppunch. The driver
imports it for `parse`.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys

LANGUAGES = {".c": "c", ".S": "assembler-with-cpp"} | dict.fromkeys((".cc", ".cpp", ".cxx", ".c++", ".C"), "c++")
TAKES_A_VALUE = frozenset(
    """-o -x -I -D -U -L -l -T -u -z -e -B -F -MF -MT -MQ -MJ -include -imacros -isystem -iquote -idirafter -isysroot
    -iprefix -iwithprefix -imultilib -Xlinker -Xassembler -Xpreprocessor -Xclang -mllvm -target -arch --param
    --sysroot -aux-info -dumpbase -dumpdir -include-pch""".split()  # noqa: SIM905
)
LINK_ONLY = r"-[lLTuz]|-Wl,|-Xlinker|-fuse-ld|-static|-shared|-(no-)?pie$|-rdynamic$|-s$|-e$|-nostdlib$"
MAKES_NO_CODE = {"-E", "-S", "-M", "-MM", "-fsyntax-only", "-###", "-"}
PROBE = r"(^|/)(conftest[^/]*|CMakeTmp|CMakeScratch|CompilerId\w+|meson-private)(/|$)|/CMake\w*CompilerABI\.c"
MARK = "looppunch-edit-"


class Command:
    """A compiler's arguments, sorted by what they are for. In `link`, a number stands for that source's object."""

    def __init__(self) -> None:
        self.sources: list[tuple[str, str]] = []
        self.flags: list[str] = []
        self.dependency_flags: list[str] = []
        self.link: list[str | int] = []
        self.output: str | None = None
        self.links = True
        self.is_ours = True


def parse(arguments: list[str]) -> Command:
    command, language = Command(), "none"
    words = iter(_with_response_files(arguments))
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
        elif word.startswith(("-M", "-Wp,-M")):
            command.dependency_flags += group
        elif re.match(LINK_ONLY, word) and word != "-undef":
            command.link += group
        elif word.startswith("-"):
            command.flags += group
            command.link += [] if word.startswith(("-include", "-imacros")) else group
        else:
            kind = LANGUAGES.get(os.path.splitext(word)[1], "") if language == "none" else language
            if kind in LANGUAGES.values():
                command.link.append(len(command.sources))
                command.sources.append((word, kind))
            else:
                command.is_ours &= language == "none" and not word.endswith(".h")
                command.link.append(word)
    return command


def _with_response_files(arguments: list[str]) -> list[str]:
    words = []
    for word in arguments:
        if word.startswith("@") and os.path.isfile(word[1:]):
            with open(word[1:], errors="surrogateescape") as file:
                words += _with_response_files(shlex.split(file.read()))
        else:
            words.append(word)
    return words


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _prerequisites(rule: bytes) -> set[str]:
    names = re.findall(rb"(?:\\[ #]|[^\s])+", rule.replace(b"\\\n", b" ").partition(b":")[2])
    return {os.fsdecode(re.sub(rb"\\([ #])", rb"\1", name).replace(b"$$", b"$")) for name in names}


class Wrapper:
    def __init__(self, compiler: str, plan_file: str) -> None:
        self.compiler = compiler
        self.plan = json.loads(_read(plan_file))
        self.slot: str = self.plan["slot"]
        self.scratch = os.path.join(self.plan["scratch"], str(os.getpid()))
        # execve, unlike the other ways to start a program, hands intercept.c this very environment.
        self.env = {name: value for name, value in os.environ.items() if name != "LOOPPUNCH_PLAN"}

    def call(self, arguments: list[str]) -> None:
        if status := subprocess.call([self.compiler, *arguments], env=self.env):
            sys.exit(status if status > 0 else 128 - status)

    def log(self, **record: object) -> None:
        with open(self.plan["log"], "ab", buffering=0) as file:
            file.write(json.dumps(record | {"compiler": self.compiler}).encode() + b"\n")

    def key(self, *words: str) -> str:
        return _digest(os.fsencode("\0".join(words).replace(self.slot, ".")))

    def compile(self, command: Command, source: str, language: str, target: str) -> None:
        flags = [*command.flags, *self.plan["compile_flags"]]
        subject = ["-x", language, source]
        listing = self.scratch + ".d"
        text = subprocess.run(
            [self.compiler, *flags, "-E", "-MD", "-MF", listing, "-MT", "x", *subject],
            env=self.env,
            capture_output=True,
        )
        if text.returncode:
            self.call([*flags, "-c", *subject, "-o", target])  # fails in the compiler's own words
            return
        reads = sorted(os.path.realpath(name) for name in _prerequisites(_read(listing)))
        marks = [MARK + _digest(_read(path)) for path in reads if path in self.plan["edited"]]
        unit = self.key(os.getcwd(), source, *command.flags)
        status = os.stat(self.compiler)
        identity = f"{self.compiler} {status.st_size} {status.st_mtime_ns}"
        content = _digest(text.stdout.replace(os.fsencode(self.slot), b"."))
        cached = self.plan["objects"].get(unit) or os.path.join(
            self.plan["cache"], self.key(identity, content, *flags, *marks) + ".o"
        )
        # These read or write files that the preprocessed text does not show.
        is_opaque = b".incbin" in text.stdout or any(re.match("-fprofile|--coverage|-gsplit", f) for f in flags)
        reused = os.path.exists(cached) and (unit in self.plan["objects"] or not is_opaque)
        wanted = [] if command.links else command.dependency_flags
        if reused:
            if wanted:
                self.write_dependencies(wanted, [*flags, *subject], target)
            shutil.copyfile(cached, target)
        else:
            if marks:
                with open(self.scratch + ".h", "w") as file:
                    file.writelines(self.plan["mark"][language].replace("MARK", mark) for mark in marks)
                flags += ["-include", self.scratch + ".h"]
            self.call([*flags, *([] if marks else wanted), "-c", *subject, "-o", target])
            if marks and wanted:  # apart, or the build would come to depend on the marks' file
                self.write_dependencies(wanted, [*command.flags, *subject], target)
            if os.path.isfile(target):
                shutil.copyfile(target, self.scratch + ".copy")
                os.replace(self.scratch + ".copy", cached)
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
        words = [objects[word] if isinstance(word, int) else self.movable(word, output) for word in command.link]
        self.call([*(word for word in words if word != "-s"), *self.plan["link_flags"], "-o", output])
        if os.path.isfile(output):
            marks = sorted({mark.decode() for mark in re.findall(MARK.encode() + rb"[0-9a-f]{32}", _read(output))})
            given = [os.path.abspath(word) for word in words if word.endswith(".s")]
            self.log(kind="link", output=output, marks=marks, sources=given)

    def movable(self, word: str, output: str) -> str:
        """Makes a run path into this copy relative, or the binary would load whichever variant is built here next."""
        if not word.startswith("-Wl,") or not re.search(r"-rpath[,=]|-R", word):
            return word
        back = os.path.relpath(self.slot, os.path.dirname(output))
        return word.replace(self.slot, f"$ORIGIN/{back}")


def main() -> None:
    name, arguments = sys.argv[1], sys.argv[2:]
    compiler = shutil.which(name)
    if not compiler:
        print(f"{name}: command not found", file=sys.stderr)
        sys.exit(127)
    wrapper = Wrapper(os.path.abspath(compiler), os.environ.pop("LOOPPUNCH_PLAN"))
    command = parse(arguments)
    files = [word for word in command.link if isinstance(word, str) and os.path.isfile(word)]
    places = [os.path.abspath(path).removeprefix(wrapper.slot) for path in files + [s for s, _ in command.sources]]
    if not places or any(re.search(PROBE, place) for place in places):
        os.execve(compiler, [compiler, *arguments], wrapper.env)
    if not command.is_ours or (files and not command.links):
        wrapper.call(arguments)
        if command.output:
            wrapper.log(kind="other", output=os.path.abspath(command.output), sources=[*map(os.path.abspath, files)])
    elif command.links:
        wrapper.link(command)
    else:
        for source, language in command.sources:
            stem = os.path.splitext(os.path.basename(source))[0]
            wrapper.compile(command, source, language, command.output or stem + ".o")


if __name__ == "__main__":
    main()
