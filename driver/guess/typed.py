"""Turns a command, as the user would type it, into `run`, `output` and [inputs].

It runs once with its files as they are named. Of those that it reads, the largest becomes {input}; those that it writes
become {output}. The run is then repeated in that form, and on the input's neighbours.
"""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from looppunch.driver.base.errors import OriginalError, UsageError
from looppunch.driver.build.inputs import Input, file_input
from looppunch.driver.guess.builds import TrialBuild
from looppunch.driver.guess.runs import NOT_DATA
from looppunch.driver.guess.trials import Seen, Settings, TrialRun, Trials

SECONDS = 120
SCRIPTS = (".sh", ".py", ".pl")
OUTSIDE = ("/", "../", "~/")
STREAMS = ("/dev/stdin", "/dev/stdout", "/dev/stderr")
NEEDS_NO_QUOTES = re.compile(r"[\w@%+=:,./{}-]+")
NO_INPUT = Input("(no input)")


@dataclass(frozen=True)
class Typed:
    words: list[str]
    env: dict[str, str]
    stdin: str | None


@dataclass(frozen=True)
class _Word:
    """An argument that ends in the name of a file, as `-oout.png` does. `name` is as `_from_root` gives it."""

    prefix: str
    name: str


def read_command(command: Sequence[str]) -> Typed:
    """Take the variables and the redirections off a command's words. A command in one word is split first."""
    try:
        is_line = len(command) == 1 and not os.path.exists(command[0])
        lexer = shlex.shlex(command[0], posix=True, punctuation_chars="<>|&;")
        lexer.whitespace_split, lexer.commenters = True, ""
        rest = iter(list(lexer) if is_line else command)
    except ValueError:
        raise UsageError("the command has a quote that is never closed") from None
    words, env, stdin = list[str](), {}, None
    for word in rest:
        if word in ("|", "||", "&", "&&", ";", ">&") or (word == ">" and is_line and re.search(r"\s2>", command[0])):
            raise UsageError(
                f"the command runs with no shell, so it cannot hold {word}. Put it in a script, and name that"
            )
        if word in ("<", ">"):
            target = next(rest, None)
            stdin = target if word == "<" else stdin
        elif not words and (variable := re.fullmatch(r"(?s)(\w+)=(.*)", word)):
            env[variable[1]] = variable[2]
        else:
            words.append(word)
    if not words:
        raise UsageError("name the program after --, as in: looppunch init -- ./enc photos/a.png out.jpg")
    return Typed(words, env, stdin)


def settings_of(build: TrialBuild, typed: Typed) -> TrialRun:
    trials = Trials(build, SECONDS)
    root, words = trials.root, [*typed.words, *filter(None, [typed.stdin])]
    named = {at: found for at, word in enumerate(words) if at and (found := _existing_file(root, word))}
    files = {at: file_input(root, word.name) for at, word in named.items()}
    in_copy = [words[0], *(_inside(root, word) for word in words[1:])]
    for at, word in named.items():
        in_copy[at] = f"{word.prefix}{files[at].path}"
        words[at] = word.prefix + (os.path.abspath(root / word.name) if word.name.startswith("../") else word.name)
    try:
        seen = trials.observe(_settings(typed, in_copy), NO_INPUT, [*files.values()])
    except OriginalError as error:
        return TrialRun(_settings(typed, words), False, [str(error)])
    if not seen.run.finished.ok:
        return trials.failure(_settings(typed, words), replace(seen, line=shlex.join(typed.words)))
    data = _data_read(seen, files)
    first = max(data, key=lambda each: (root / each.name).stat().st_size, default=None)
    written = {
        at: _written_file(seen, word) for at, word in enumerate(in_copy) if at and files.get(at, NO_INPUT) != first
    }
    outputs = {at: word for at, word in written.items() if word}
    for number, (at, word) in enumerate(outputs.items(), 1):
        words[at] = word.prefix + ("{output}" if len(outputs) == 1 else f"{{output{number}}}")
    for at in (at for at in files if files[at] == first):
        words[at] = named[at].prefix + "{input}"
    settings = _settings(typed, words, [Path(word.name).name for word in outputs.values()])
    if not first:
        return trials.attempt(settings, NO_INPUT)
    tried = trials.attempt(settings | {"inputs": {"all": [first.name]}}, first)
    if fixed := sorted({each.name for each in data} - {first.name}):
        tried = replace(tried, notes=[f"{first.name} is taken for the input. Every run also gets {', '.join(fixed)}."])
    return trials.with_inputs(
        tried, [first.name, *_neighbours(root, first.name, [word.name for word in named.values()])]
    )


def _data_read(seen: Seen, files: Mapping[int, Input]) -> list[Input]:
    """Return the named files, but for scripts, that the run read; failing those, one that it read and rewrote."""
    named = [each for each in files.values() if not each.name.endswith(SCRIPTS)]
    read = [each for each in named if seen.has_read(str(each.path))] or named  # with noatime, reads leave no trace
    unchanged = [each for each in read if each.path not in seen.written]
    return unchanged or [each for each in read if seen.has_read(str(each.path))]


def _settings(typed: Typed, words: Sequence[str], outputs: Sequence[str] = ()) -> Settings:
    """With `stdin`, the last of the words is that."""
    run = " ".join(word if NEEDS_NO_QUOTES.fullmatch(word) else shlex.quote(word) for word in words[: len(typed.words)])
    output = outputs[0] if len(outputs) == 1 else outputs
    settings = {"run": run, "stdin": typed.stdin and words[-1], "output": output, "env": typed.env}
    return {key: value for key, value in settings.items() if value}


def _readings(word: str) -> Iterator[_Word]:
    """Yield the ways in which a word may name a file: whole, after `=` or `:`, or after an option's letter."""
    cuts = [0, *(found.end() for found in re.finditer("[=:]", word)), *[2] * word.startswith("-")]
    return (_Word(word[:cut], word[cut:]) for cut in cuts if word[cut:])


def _from_root(root: Path, name: str) -> str:
    """Return a path from the root, unless it lies outside and was typed as an absolute one."""
    typed = os.path.normpath(os.path.expanduser(name))
    path = Path(os.path.abspath(root / typed))
    return str(path.relative_to(root)) if path.is_relative_to(root) else typed


def _existing_file(root: Path, word: str) -> _Word | None:
    found = (replace(each, name=_from_root(root, each.name)) for each in _readings(word))
    return next((each for each in found if os.path.isfile(root / each.name) and each.name not in STREAMS), None)


def _inside(root: Path, word: str) -> str:
    """Return a word with the path of a new file moved into the copy."""
    for each in (each for each in _readings(word) if each.name.startswith(OUTSIDE)):
        name = _from_root(root, each.name)
        if not os.path.exists(root / name) and os.path.isdir((root / name).parent):
            return each.prefix + (Path(name).name if name.startswith(OUTSIDE) else name)
    return word


def _written_file(seen: Seen, word: str) -> _Word | None:
    return next((each for each in _readings(word) if os.path.normpath(each.name) in seen.written), None)


def _neighbours(root: Path, name: str, named: Sequence[str]) -> list[str]:
    """Return the files beside an input that have its suffix, but for those that the command names."""
    path = Path(name)
    beside = (path.parent / each.name for each in sorted((root / path).parent.iterdir()) if each.is_file())
    alike = (str(each) for each in beside if each.suffix.lower() == path.suffix.lower() and str(each) not in named)
    return [each for each in alike if NOT_DATA.search(path.name) or not NOT_DATA.search(Path(each).name)]
