"""Carries out one compiler call of the user's build.

It splits a command into one compilation for each source and a link, and logs each. A compilation is looked up in
the object cache by its preprocessed text. One that reads an edited file gets a mark for that edit, which later shows
that a binary holds the edit. Headers are never precompiled, as that would hide what a unit reads. The build's plan
comes from the file that LOOPPUNCH_PLAN names.

Within one looppunch command the toolchain stays the same. So a compilation that is repeated while the project's files
that it read are unchanged is answered from a manifest, and starts no preprocessor.
"""

import hashlib
import json
import os
import re
import sys

from .arguments import LANGUAGES, NOT_PRECOMPILED, Command, dependency_file, naming_target, parse, read

PROBE = r"(^|/)(conftest[^/]*|CMakeTmp|CMakeScratch|CompilerId\w+|meson-private)(/|$)|/CMake\w*CompilerABI\.c"
MARK = "looppunch-edit-"
# Splitting a command leaves clang with arguments that it has no use for. gcc ignores this flag.
UNUSED_IS_FINE = "-Wno-unused-command-line-argument"


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _write(path: str, data: bytes) -> None:
    with open(path, "wb") as file:
        file.write(data)


def _prerequisites(rule: bytes) -> set[str]:
    names = re.findall(rb"(?:\\[ #]|[^\s])+", rule.replace(b"\\\n", b" ").partition(b":")[2])
    return {os.fsdecode(re.sub(rb"\\([ #])", rb"\1", name).replace(b"$$", b"$")) for name in names}


def marks_in(binary: bytes) -> set[str]:
    """Return the marks of the edits that a binary holds."""
    return {mark.decode() for mark in re.findall(MARK.encode() + rb"[0-9a-f]{32}", binary)}


class Wrapper:
    def __init__(self, compiler: str, plan_file: str) -> None:
        self.compiler = compiler
        self.plan = json.loads(read(plan_file))
        self.folder: str = self.plan["folder"]
        self.name = "/".join(self.folder.split("/")[-3:])  # tells build directories apart, and is never escaped
        self.scratch = os.path.join(self.plan["scratch"], str(os.getpid()))
        # execve, unlike the other ways to start a program, hands intercept.c this very environment.
        self.env = {name: value for name, value in os.environ.items() if name != "LOOPPUNCH_PLAN"}

    def call(self, arguments: list[str], *, is_edited: bool = False) -> None:
        import subprocess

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

    def keep(self, path: str, data: bytes) -> None:
        """Write a file that other builds may be reading."""
        _write(self.scratch + ".copy", data)
        os.replace(self.scratch + ".copy", path)

    def compile(self, command: Command, source: str, language: str, target: str) -> None:
        flags = [*command.flags, *self.plan["compile_flags"], *[UNUSED_IS_FINE] * command.links]
        unit = self.key(os.getcwd(), source, *command.flags)
        wanted = [] if command.links else naming_target(command.dependency_flags, target)
        ready = self.plan["objects"].get(unit)
        paths = [value for name, value in sorted(self.env.items()) if name.endswith("PATH")]
        name = self.key(self.compiler, unit, language, *flags, *wanted, *paths)
        manifest = os.path.join(self.plan["manifests"], name)
        reads, reused = self.repeat(manifest, ready, wanted, target), True
        if reads is None:
            reads, reused = self.make(flags, source, language, wanted, ready, target, manifest)
        if reads:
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

    def repeat(self, manifest: str, ready: str | None, wanted: list[str], target: str) -> list[str] | None:
        """Write the object and the dependency list of an earlier compilation, and return what it read, if it holds."""
        if not self.plan["may_reuse"] or not os.path.exists(manifest):
            return None
        earlier = json.loads(read(manifest))

        def here(text: str) -> str:
            return text.replace(earlier["name"], self.name)

        reads = [*map(here, earlier["reads"])]
        if self.contents(reads) != earlier["contents"] or any(path in self.plan["edited"] for path in reads):
            return None
        _write(target, read(ready or earlier["object"]))
        if wanted:
            _write(dependency_file(wanted), os.fsencode(here(earlier["dependencies"])))
        return reads

    def contents(self, reads: list[str]) -> list[str]:
        inside = (path for path in reads if path.startswith(self.folder + "/"))
        return [_digest(read(path)) if os.path.isfile(path) else "" for path in inside]

    def make(
        self,
        flags: list[str],
        source: str,
        language: str,
        wanted: list[str],
        ready: str | None,
        target: str,
        manifest: str,
    ) -> tuple[list[str], bool]:
        """Write the object and its dependency list. Return what the unit reads, and whether it was not compiled."""
        import subprocess

        subject, listing = ["-x", language, source], self.scratch + ".d"
        text = subprocess.run(  # with -v, stderr names the real compiler, also behind ccache or a script
            [self.compiler, *flags, "-w", "-v", "-E", "-MD", "-MF", listing, "-MT", "x", *subject],
            env={name: value for name, value in self.env.items() if name != "MAKEFLAGS"},  # which gcc would print
            capture_output=True,
        )
        if text.returncode:
            self.call([*flags, "-c", *subject, "-o", target])  # fails in the compiler's own words
            return [], False
        reads = sorted(os.path.realpath(name) for name in _prerequisites(read(listing)))
        marks = [MARK + _digest(read(path)) for path in reads if path in self.plan["edited"]]
        preamble = self.preamble(marks) if language != LANGUAGES[".S"] else ""
        status = os.stat(self.compiler)
        identity = f"{self.compiler} {status.st_size} {status.st_mtime_ns}"
        key = self.key(identity, text.stderr, text.stdout, *flags, *marks, self.plan["canary"] if marks else "")
        cached = os.path.join(self.plan["cache"], key + ".o")
        # These read files that the preprocessed text does not show, or put their own paths in the object.
        is_opaque = b".incbin" in text.stdout or any(re.match("-fprofile|--coverage|-gsplit", f) for f in flags)
        reused = self.plan["may_reuse"] and bool(ready or (os.path.exists(cached) and not is_opaque))
        if not reused:
            extra = self.including(preamble) if preamble else wanted
            self.call([*flags, *extra, "-c", *subject, "-o", target], is_edited=bool(marks))
            if os.path.isfile(target):
                self.keep(cached, read(target))
        if reused or ready:
            _write(target, read(ready or cached))
        if wanted and (reused or preamble):  # apart, or the build would come to depend on the preamble's file
            self.write_dependencies(wanted, [*flags, *subject])
        is_listed = not wanted or os.path.isfile(dependency_file(wanted))
        if not marks and not is_opaque and is_listed and os.path.exists(cached):
            record = {
                "name": self.name,
                "reads": reads,
                "contents": self.contents(reads),
                "object": cached,
                "dependencies": os.fsdecode(read(dependency_file(wanted))) if wanted else "",
            }
            self.keep(manifest, json.dumps(record).encode())
        return reads, reused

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
            wanted = naming_target(command.dependency_flags, target)
            self.write_dependencies(wanted, [*command.flags, "-x", language, header])
        _write(target, NOT_PRECOMPILED + os.fsencode(os.path.abspath(header)))
        self.log(kind="header", output=os.path.abspath(target))

    def write_dependencies(self, wanted: list[str], arguments: list[str]) -> None:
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
            self.log(kind="link", output=output, marks=sorted(marks_in(read(output))), sources=given)


def main() -> None:
    name, arguments = sys.argv[1], sys.argv[2:]
    places = [name] if "/" in name else [os.path.join(folder, name) for folder in os.get_exec_path()]
    compiler = next((path for path in places if os.path.isfile(path) and os.access(path, os.X_OK)), None)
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
