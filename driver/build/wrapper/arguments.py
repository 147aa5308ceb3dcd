"""Sorts a compiler's arguments by what they are for."""

import os
import re
from collections.abc import Iterator

UNITS = {".c": "c"} | dict.fromkeys((".cc", ".cpp", ".cxx", ".c++", ".C"), "c++")  # those whose loops are read
LANGUAGES = UNITS | {".S": "assembler-with-cpp"}
HEADERS = {".h": "c-header", ".hh": "c++-header", ".hpp": "c++-header"}
TAKES_A_VALUE = frozenset(
    """-o -x -I -D -U -L -l -T -u -z -e -B -F -MF -MT -MQ -MJ -include -imacros -isystem -iquote -idirafter -isysroot
    -iprefix -iwithprefix -imultilib -Xlinker -Xassembler -Xpreprocessor -Xclang -mllvm -target -arch --param
    --sysroot -aux-info -dumpbase -dumpbase-ext -dumpdir -include-pch -iwithprefixbefore -imultiarch -A -specs
    -wrapper""".split()  # noqa: SIM905
)
LONG_FLAGS = {
    "--assemble": "-S",
    "--compile": "-c",
    "--dependencies": "-M",
    "--preprocess": "-E",
    "--shared": "-shared",
    "--user-dependencies": "-MM",
    "--write-dependencies": "-MD",
    "--write-user-dependencies": "-MMD",
}
LONG_OPTIONS = {  # each takes a value, after a space or an `=`
    "--define-macro": "-D",
    "--for-linker": "-Xlinker",
    "--imacros": "-imacros",
    "--include": "-include",
    "--include-directory": "-I",
    "--include-directory-after": "-idirafter",
    "--language": "-x",
    "--library-directory": "-L",
    "--output": "-o",
    "--prefix": "-B",
    "--specs": "-specs",
    "--undefine-macro": "-U",
}
LINK_ONLY = r"-[lLTuz]|-Wl,|-Xlinker|-fuse-ld|--?static|-shared|-(no-)?pie$|-rdynamic$|-[ser]$|-nostdlib$"
MAKES_NO_CODE = {"-E", "-S", "-M", "-MM", "-fsyntax-only", "-###", "-"}
STREAMS = ("/dev/fd/", "/dev/stdin", "/proc/self/")  # only the caller can read these, and only once
NOT_PRECOMPILED = b"looppunch did not precompile "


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


def parse(arguments: list[str], compiler: str = "cc", directory: str = ".") -> Command:
    """Sort the arguments of a call in `directory`. Response files are read; a precompiled header becomes its source."""
    command, language = Command(), "none"
    words = _with_short_options(_without_xclang_includes(_with_response_files(arguments, directory)))
    included, previous = set(), ""
    for word in words:
        group = [word, next(words, "")] if word in TAKES_A_VALUE else [word]
        value = "".join(group)[2:]
        if word in MAKES_NO_CODE or (word != "-MF" and group[-1].startswith(STREAMS)):
            command.is_ours = False
        elif word == "-c":
            command.links = False
        elif word.startswith("-o"):
            command.output = value
        elif word.startswith("-x"):
            language = value
        elif word in ("-include", "-include-pch"):
            flag, header = _header_source(word, group[1], directory)
            if (path := os.path.abspath(os.path.join(directory, header))) not in included:
                included.add(path)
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
            elif previous.startswith("--") and not os.path.isfile(os.path.join(directory, word)):
                command.flags.append(word)  # its value, as in --std c99
                command.link.append(word)
            else:
                command.is_ours &= language == "none"
                command.link.append(word)
        previous = group[-1] if command.flags[-1:] == [word] else ""
    return command


def _with_short_options(arguments: list[str]) -> Iterator[str]:
    for previous, word in zip(["", *arguments], arguments, strict=False):
        name, equals, value = word.partition("=")
        if previous in TAKES_A_VALUE or previous in LONG_OPTIONS:
            yield word
        elif name in LONG_OPTIONS:
            yield from [LONG_OPTIONS[name], value] if equals else [LONG_OPTIONS[name]]
        else:
            yield LONG_FLAGS.get(word, word)


def _with_response_files(arguments: list[str], directory: str) -> list[str]:
    """In a response file a backslash escapes any character, also between single quotes, unlike in a shell."""
    words = []
    piece = r"""\\(.)|'((?:\\.|[^'\\])*)'?|"((?:\\.|[^"\\])*)"?"""

    def unquoted(found: re.Match[str]) -> str:
        return found[1] or re.sub(r"(?s)\\(.)", r"\1", found[2] or found[3] or "")

    for word in arguments:
        if word.startswith("@") and os.path.isfile(path := os.path.join(directory, word[1:])):
            quoted = re.finditer(rf"(?s)(?:{piece}|\S)+", os.fsdecode(read(path)))
            words += _with_response_files([re.sub(f"(?s){piece}", unquoted, each[0]) for each in quoted], directory)
        else:
            words.append(word)
    return words


def _without_xclang_includes(words: list[str]) -> list[str]:
    """CMake hands a precompiled header to clang as `-Xclang -include-pch -Xclang FILE`."""
    text = re.sub(r"(?<![^\0])-Xclang\0(-include(?:-pch)?)\0-Xclang\0", "\\1\0", "\0".join(words))
    return text.split("\0") if words else []


def _header_source(flag: str, name: str, directory: str) -> tuple[str, str]:
    """Return the flag and file that include a header as text, where `Wrapper.precompile` stood in for it."""
    stem = os.path.join(directory, name)
    for path in [stem] if flag == "-include-pch" else [stem + ".gch", stem + ".pch"]:
        if os.path.isfile(path) and (text := read(path)).startswith(NOT_PRECOMPILED):
            return "-include", os.fsdecode(text.removeprefix(NOT_PRECOMPILED))
    return flag, name


def read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def naming_target(flags: list[str], target: str) -> list[str]:
    """Return dependency flags, if there are any, that spell out the file and the rule that `-o target` implies."""
    if flags and not any(word.startswith(("-MF", "-Wp,")) for word in flags):
        flags = [*flags, "-MF", os.path.splitext(target)[0] + ".d"]
    if flags and not any(word.startswith(("-MT", "-MQ")) for word in flags):
        flags = [*flags, "-MQ", target]
    return flags


def dependency_file(flags: list[str]) -> str:
    """Return the file to which dependency flags write, or "" if they name it in an unusual way."""
    return "".join(re.findall(r"\0(?:-MF\0?|-Wp,-MM?D,)([^\0]*)", "\0" + "\0".join(flags))[-1:])
