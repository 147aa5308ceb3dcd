"""Carries out one compiler call of the user's build.

It splits a command into one compilation for each source and a link, and logs each. A compilation is looked up in
the object cache by its preprocessed text. One that reads an edited file gets a mark for that edit, which later shows
that a binary holds the edit. Headers are never precompiled, as that would hide what a unit reads.

Within one looppunch command the toolchain stays the same. So a compilation that is repeated while the files
that it read are unchanged is answered from a manifest, and starts no preprocessor. While the cache is empty, the
compiler does not wait for the preprocessor.
"""

import hashlib
import json
import os
import re
import time
from functools import cache
from typing import Any, Protocol

from .arguments import LANGUAGES, NOT_PRECOMPILED, dependency_file, naming_target, parse, read

PROBE = r"(^|/)(conftest[^/]*|CMakeTmp|CMakeScratch|CompilerId\w+|meson-private)(/|$)|/CMake\w*CompilerABI\.c"
MARK = "looppunch-edit-"
# Splitting a command leaves clang with arguments that it has no use for. gcc ignores this flag.
UNUSED_IS_FINE = "-Wno-unused-command-line-argument"
NAMES_FILES = "-f(auto-)?profile|-fbranch-prob|-ftest-coverage|--coverage|-gsplit"  # of its own, after the object's
DUMP_FLAGS = ("-dumpdir", "-dumpbase", "-dumpbase-ext")
SETTLED = 50_000_000  # nanoseconds after which another write surely changes a file's time

Plan = dict[str, Any]  # as `BuildDir` writes it


class Caller(Protocol):
    directory: str
    name: str
    arguments: list[str]
    env: dict[str, str]

    def run(self, argv: list[str]) -> int: ...


class Failed(Exception):
    """The compiler failed, and has said why."""

    def __init__(self, status: int) -> None:
        self.status = status


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


@cache
def _digest_at(path: str, _stamp: tuple[int, ...]) -> str:
    return _digest(read(path))


def _file_digest(path: str) -> str:
    try:
        status = os.stat(path)
        is_settled = time.time_ns() - status.st_ctime_ns > SETTLED
        return _digest_at(path, (status.st_ino, status.st_ctime_ns)) if is_settled else _digest(read(path))
    except OSError:
        return ""


def _write(path: str, data: bytes) -> None:
    with open(path, "wb") as file:
        file.write(data)


def _prerequisites(rule: bytes) -> list[str]:
    names = re.findall(r"(?:\\[ #]|\S)+", os.fsdecode(rule.replace(b"\\\n", b" ").partition(b":")[2]), re.ASCII)
    return [name.replace("\\ ", " ").replace("\\#", "#").replace("$$", "$") for name in dict.fromkeys(names)]


_lasting_realpath = cache(os.path.realpath)


def marks_in(binary: bytes) -> set[str]:
    """Return the marks of the edits that a binary holds."""
    return {mark.decode() for mark in re.findall(MARK.encode() + rb"[0-9a-f]{32}", binary)}


def code_size(text: bytes) -> int:
    """Return the length of preprocessed text without directives, white space, or strings, which may hold a path."""
    code = re.sub(rb"\n[ \t]*#.*", b"", b"\n" + text)
    return len(re.sub(rb"""'\\?"'|"(?:[^"\\\n]|\\.)*+\"""", b"", code).translate(None, b" \t\r\n\f\v"))


class Wrapper:
    """`scratch` starts the names of this call's temporary files."""

    def __init__(self, caller: Caller, plan: Plan, scratch: str) -> None:
        self.caller, self.plan, self.scratch = caller, plan, scratch
        self.folder: str = plan["folder"]
        self.name = "/".join(self.folder.split("/")[-3:])  # tells build directories apart, and is never escaped
        folders = [""] if "/" in caller.name else os.get_exec_path(caller.env)
        places = (self.path(os.path.join(folder, caller.name)) for folder in folders)
        self.compiler = next((path for path in places if os.path.isfile(path) and os.access(path, os.X_OK)), "")
        self.command = parse(caller.arguments, caller.name, caller.directory)

    def perform(self) -> list[str] | None:
        """Do what the call asks for, or return the command that the client should become."""
        command, arguments = self.command, self.caller.arguments
        given = (word for word in command.link if isinstance(word, str) and word not in command.flags)
        files = [word for word in given if os.path.isfile(self.path(word))]
        inputs = [*files, *(path for path, _ in command.sources + command.headers)]
        places = [self.path(path).removeprefix(self.folder) for path in [*inputs, command.output or "."]]
        if not self.compiler or not inputs or any(re.search(PROBE, place) for place in places):
            return [self.compiler or self.caller.name, *arguments]
        if not command.is_ours or (files and not command.links):
            self.call(arguments)
            if command.output:
                self.log(kind="other", output=self.path(command.output), sources=[*map(self.path, files)])
        elif not command.sources and not files:
            for header, language in command.headers:
                self.precompile(header, language)
        elif command.links:
            self.link()
        else:
            for source, language in command.sources:
                self.compile(source, language, command.output or _object_name(source), [])
        return None

    def path(self, name: str) -> str:
        return os.path.normpath(self.at(name))

    def at(self, name: str) -> str:
        """Return a path to open. Unlike `path`, it keeps any `..`, which may follow a link."""
        return os.path.join(self.caller.directory, name)

    def call(self, arguments: list[str], *, is_edited: bool = False) -> None:
        if status := self.caller.run([self.compiler, *arguments]):
            if is_edited:
                self.log(kind="rejected")
            raise Failed(status)

    def capture(self, arguments: list[str], meanwhile: list[str] | None = None) -> tuple[int, bytes, bytes]:
        """Return the status, stdout and stderr of a call that the build does not see, made beside one that it does."""
        import subprocess

        env = {name: value for name, value in self.caller.env.items() if name != "MAKEFLAGS"}  # gcc -v would print it
        paths, argv = (self.scratch + ".out", self.scratch + ".err"), [self.compiler, *arguments]
        with (
            open(paths[0], "wb") as out,
            open(paths[1], "wb") as err,
            subprocess.Popen(argv, cwd=self.caller.directory, env=env, stdout=out, stderr=err) as process,
        ):
            if meanwhile:
                self.call(meanwhile)
        stdout, stderr = map(read, paths)
        os.unlink(paths[0])
        return process.returncode, stdout, stderr

    def log(self, **record: object) -> None:
        with open(self.plan["log"], "ab", buffering=0) as file:
            file.write(json.dumps(record | {"compiler": self.compiler}).encode() + b"\n")

    def key(self, *parts: str | bytes) -> str:
        """Return a digest that is the same in every build directory of this project."""
        text = b"\0".join(map(os.fsencode, parts)).replace(os.fsencode(self.scratch), b"")
        return _digest(text.replace(os.fsencode(self.folder), os.fsencode(os.path.dirname(self.folder))))

    def keep(self, path: str, data: bytes) -> None:
        """Write a file that other builds may be reading."""
        _write(self.scratch + ".copy", data)
        os.replace(self.scratch + ".copy", path)

    def compile(self, source: str, language: str, target: str, more_flags: list[str]) -> None:
        command = self.command
        flags = [*command.flags, *self.plan["compile_flags"], *more_flags]
        unit = self.key(self.caller.directory, source, *command.flags)
        wanted = naming_target(command.dependency_flags, command.output or _object_name(source))
        ready = self.plan["objects"].get(unit)
        paths = [value for name, value in sorted(self.caller.env.items()) if name.endswith("PATH")]
        name = self.key(self.compiler, unit, language, *flags, *wanted, *paths)
        manifest = os.path.join(self.plan["manifests"], name)
        is_spared = self.plan["only"] and self.path(source) not in self.plan["only"]
        seen = self.repeat(manifest, ready, wanted, target, self.plan["edited"] if is_spared else [])
        if seen := seen or self.make(flags, source, language, wanted, ready, target, manifest):
            self.log(
                kind="compile",
                unit=unit,
                directory=self.caller.directory,
                source=self.path(source),
                spelled=source,
                language=language,
                flags=command.flags,
                output=self.path(target),
                **seen,
            )

    def repeat(
        self, manifest: str, ready: str | None, wanted: list[str], target: str, ignored: list[str]
    ) -> dict[str, Any] | None:
        """Repeat an earlier compilation if all that it read is the same, or is `ignored`. Return as `make` does."""
        if not self.plan["may_reuse"] or not os.path.exists(manifest):
            return None
        earlier = json.loads(read(manifest))

        def here(text: str) -> str:
            return text.replace(earlier["name"], self.name)

        reads = [*map(here, earlier["reads"])]
        for path, content in zip(reads, earlier["contents"], strict=True):
            if path not in ignored and (path in self.plan["edited"] or _file_digest(path) != content):
                return None
        _write(self.at(target), read(ready or earlier["object"]))
        if wanted:
            _write(self.at(dependency_file(wanted)), os.fsencode(here(earlier["dependencies"])))
        return {"reads": reads, "reused": True}

    def make(
        self,
        flags: list[str],
        source: str,
        language: str,
        wanted: list[str],
        ready: str | None,
        target: str,
        manifest: str,
    ) -> dict[str, Any] | None:
        """Write the object and its dependency list. Return what the log should say of the preprocessor's run."""
        subject, listing, written = ["-x", language, source], self.scratch + ".d", self.at(target)
        at_once = [*flags, *wanted, "-c", *subject, "-o", target] if self.plan["is_first"] else None
        # With -v, stderr names the real compiler, also behind ccache or a script.
        status, text, tools = self.capture(
            [*flags, "-w", "-v", "-E", "-MD", "-MF", listing, "-MT", "x", *subject], at_once
        )
        if status:
            self.call([*flags, "-c", *subject, "-o", target])  # fails in the compiler's own words
            return None
        names = [*map(self.at, _prerequisites(read(listing)))]
        reads = sorted({(os.path.realpath if self.name in name else _lasting_realpath)(name) for name in names})
        marks = [MARK + _file_digest(path) for path in reads if path in self.plan["edited"]]
        preamble = self.preamble(marks) if language != LANGUAGES[".S"] else ""
        compiler = os.stat(self.compiler)
        identity = f"{self.compiler} {compiler.st_size} {compiler.st_mtime_ns}"
        key = self.key(identity, tools, text, *flags, *marks, self.plan["canary"] if marks else "")
        cached = os.path.join(self.plan["cache"], key + ".o")
        # These read files that the preprocessed text does not show, or put their own paths in the object.
        is_opaque = b".incbin" in text or any(re.match(NAMES_FILES, flag) for flag in flags)
        reused = self.plan["may_reuse"] and not at_once and bool(ready or (os.path.exists(cached) and not is_opaque))
        if not reused and not at_once:
            extra = self.including(preamble) if preamble else wanted
            self.call([*flags, *extra, "-c", *subject, "-o", target], is_edited=bool(marks))
        if not reused and os.path.isfile(written):
            self.keep(cached, read(written))
        if reused or ready:
            _write(written, read(ready or cached))
        if wanted and (reused or preamble):  # apart, or the build would come to depend on the preamble's file
            self.write_dependencies(wanted, [*flags, *subject])
        listed = self.at(dependency_file(wanted))
        is_listed = not wanted or (listed.startswith(self.folder) and os.path.isfile(listed))  # and not in a stream
        if not marks and not is_opaque and is_listed and os.path.exists(cached):
            record = {
                "name": self.name,
                "reads": reads,
                "contents": [*map(_file_digest, reads)],
                "object": cached,
                "dependencies": os.fsdecode(read(listed)) if wanted else "",
            }
            self.keep(manifest, json.dumps(record).encode())
        return {"reads": reads, "reused": reused, "names": names, "size": code_size(text)}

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
        _write(self.scratch + ".h", f"#pragma GCC system_header\n{preamble}".encode())
        return ["-include", self.scratch + ".h", *["-w"] * bool(self.plan["canary"])]

    def precompile(self, header: str, language: str) -> None:
        """Write a note of the header's path in place of a precompiled header. gcc passes over such a file."""
        target = self.command.output or header + ".gch"
        if wanted := naming_target(self.command.dependency_flags, target):
            self.write_dependencies(wanted, [*self.command.flags, "-x", language, header])
        _write(self.at(target), NOT_PRECOMPILED + os.fsencode(self.path(header)))
        self.log(kind="header", output=self.path(target))

    def write_dependencies(self, wanted: list[str], arguments: list[str]) -> None:
        self.call([*arguments, *wanted, "-w", "-E", "-o", self.scratch + ".i"])
        os.unlink(self.scratch + ".i")

    def link(self) -> None:
        command, output = self.command, self.path(self.command.output or "a.out")
        objects, naming = [f"{self.scratch}-{number}.o" for number in range(len(command.sources))], self.naming_flags()
        for (source, language), target in zip(command.sources, objects, strict=True):
            self.compile(source, language, target, [UNUSED_IS_FINE, *naming.get(source, ())])
        words = [objects[word] if isinstance(word, int) else word for word in command.link]
        is_partial = any(re.fullmatch("-r|-Wl,(.*,)?(-r|-i|--relocatable)(,.*)?", word) for word in words)
        kept = [word for word in words if word not in self.plan["dropped_link_flags"]]
        self.call([*kept, *([] if is_partial else self.plan["link_flags"]), UNUSED_IS_FINE, "-o", output])
        if os.path.isfile(output):
            given = [self.path(word) for word in words if word.endswith(".s")]
            self.log(kind="link", output=output, marks=sorted(marks_in(read(output))), sources=given)

    def naming_flags(self) -> dict[str, list[str]]:
        """Return, by source, the flags with which gcc names a profile as it would have for the whole command."""
        if not self.command.sources or not any(re.match(NAMES_FILES, flag) for flag in self.command.flags):
            return {}
        import shlex

        found: dict[str, list[str]] = {}
        for line in os.fsdecode(self.capture(["-###", *self.caller.arguments])[2]).splitlines():
            words = shlex.split(line) if line.startswith(" ") and " -dumpbase " in line else []
            flags = [each for at, word in enumerate(words) if word in DUMP_FLAGS for each in words[at : at + 2]]
            sources = (source for source, _ in self.command.sources if source in words[: words.index("-dumpbase")])
            found |= {source: ["-dumpdir", "", *flags] for source in sources} if "-dumpbase-ext" in flags else {}
        return found


def _object_name(source: str) -> str:
    return os.path.splitext(os.path.basename(source))[0] + ".o"
