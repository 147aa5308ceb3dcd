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
from looppunch.driver.model.config import QUOTED

SECONDS = 120
SCRIPTS = (".sh", ".py", ".pl")
OUTSIDE = ("/", "../", "~/")
STREAMS = ("/dev/stdin", "/dev/stdout", "/dev/stderr")
NEEDS_NO_QUOTES = re.compile(r"[\w@%+=:,./{}-]+")
TOKEN = re.compile(rf"(?P<operator>\d?[<>][<>&]*|[|&;][|&;>]*|`|\$\()|(?:{QUOTED.pattern}|(?!\$\()[^\s<>|&;`])+")
REDIRECTIONS = {"<": "<", ">": ">", ">>": ">", "1>": ">", "2>": "2>", "2>>": "2>"}
NO_INPUT = Input("(no input)")


@dataclass(frozen=True)
class Typed:
    words: list[str]
    env: dict[str, str]
    stdin: str | None
    stdout: str | None


@dataclass(frozen=True)
class _Word:
    """An argument that ends in the name of a file, as `-oout.png` does. `name` is as `_from_root` gives it."""

    prefix: str
    name: str


def read_command(command: Sequence[str]) -> Typed:
    """Take the variables and the redirections off a command's words. A command in one word is split first.

    Words have been through a shell, so only at their end is `<` or `>` more than an argument.
    """
    words, streams = [*command], dict[str, str]()
    while len(words) > 2 and words[-2] in ("<", ">"):
        *words, operator, streams[operator] = words
    if len(words) == 1 and not os.path.exists(words[0]):
        words = _split(words[0], streams)
    env = {}
    while words and (variable := re.fullmatch(r"(?s)(\w+)=(.*)", words[0])):
        env[variable[1]], words = variable[2], words[1:]
    if not words:
        raise UsageError("name the program after --, as in: looppunch init -- ./enc photos/a.png out.jpg")
    return Typed(words, env, streams.get("<"), streams.get(">"))


def _split(line: str, streams: dict[str, str]) -> list[str]:
    """Return the words of a line, and put its redirections in `streams`."""
    words, tokens = [], TOKEN.finditer(line)
    try:
        for token in tokens:
            if not (operator := token["operator"]):
                words += shlex.split(token[0])
            elif operator in REDIRECTIONS and (target := next(tokens, None)):
                streams[REDIRECTIONS[operator]] = shlex.split(target[0])[0]
            else:
                raise UsageError(
                    f"the command runs with no shell, so it cannot hold {operator}. Put it in a script, and name that"
                )
    except ValueError:
        raise UsageError("the command has a quote that is never closed") from None
    return words


def settings_of(build: TrialBuild, typed: Typed) -> TrialRun:
    trials = Trials(build, SECONDS)
    root, words = trials.root, [*typed.words, *filter(None, [typed.stdin])]
    existing = {at: found for at, word in enumerate(words) if at and (found := _existing_file(root, word))}
    named = {at: word for at, word in existing.items() if word.name not in build.built.linked}  # as in `nice ./prog`
    files = {at: file_input(root, word.name) for at, word in named.items()}
    words[1:] = (_with_absolute_folder(root, word) for word in words[1:])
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
    for at in set(range(len(words))) - named.keys():  # a new folder, or the start of several files' names
        if any(name.startswith(each.name) for each in _readings(in_copy[at]) for name in seen.written):
            words[at] = in_copy[at]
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
    names = [
        _output_name(root, named[at].name if at in named else os.path.normpath(word.name))
        for at, word in outputs.items()
    ]
    settings = _settings(typed, words, names)
    if not first:
        return trials.attempt(settings, NO_INPUT)
    tried = trials.attempt(settings | {"inputs": {"all": [first.name]}}, first)
    if fixed := sorted({each.name for each in data} - {first.name}):
        tried = replace(tried, notes=[f"{first.name} is taken for the input. Every run also gets {', '.join(fixed)}."])
    stdout = [_from_root(root, typed.stdout)] if typed.stdout else []
    others = [*(word.name for word in named.values()), *stdout, *build.built.files]
    return trials.with_inputs(tried, [first.name, *_neighbours(root, first.name, others)])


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


def _with_absolute_folder(root: Path, word: str) -> str:
    """A copy has no `../`, and a run no shell to read `~/`."""
    for each in (each for each in _readings(word) if each.name.startswith(("../", "~/"))):
        if os.path.isdir(path := root / _from_root(root, each.name)):
            return each.prefix + os.path.abspath(path) + "/" * each.name.endswith("/")
    return word


def _inside(root: Path, word: str) -> str:
    """Return a word with the path of a new file moved into the copy."""
    for each in (each for each in _readings(word) if each.name.startswith(OUTSIDE)):
        name = _from_root(root, each.name)
        if not os.path.exists(root / name) and os.path.isdir((root / name).parent):
            return each.prefix + _output_name(root, name) + "/" * each.name.endswith("/")
    return word


def _output_name(root: Path, name: str) -> str:
    """Return a file's path from the root. One from outside gets a name there that no file of the project has."""
    if name.startswith(OUTSIDE):
        name = Path(name).name
        while os.path.lexists(root / name):
            name = f"out-{name}"
    return name


def _written_file(seen: Seen, word: str) -> _Word | None:
    return next((each for each in _readings(word) if os.path.normpath(each.name) in seen.written), None)


def _neighbours(root: Path, name: str, named: Sequence[str]) -> list[str]:
    """Return the files beside an input that have its suffix, but for the `named`."""
    path = Path(name)
    beside = (path.parent / each.name for each in sorted((root / path).parent.iterdir()) if each.is_file())
    alike = (str(each) for each in beside if each.suffix.lower() == path.suffix.lower() and str(each) not in named)
    return [each for each in alike if NOT_DATA.search(path.name) or not NOT_DATA.search(Path(each).name)]
