"""Gives the variables of plain edits short names that nothing else in their translation units has."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import chain, count

_WORD = re.compile(r'"(?:[^"\\\n]|\\.)*"|\b([A-Za-z_]\w*)')
_DEFINE = re.compile(r"^#define (\w+)(.*)", re.MULTILINE)
_ONE_OPERAND = re.compile(r"\s+(?:[0-9][\w.]*|\([^()]*\))\s*")
_VARIABLE = re.compile(r'"(?:[^"\\]|\\.)*"|\b(?:looppunch|lp)_([a-z]+)\w*')
# By the word that a template gives a variable, the names to try.
_NAMES = {
    "k": ("iteration", "iter", "nth"),
    "index": ("k", "at", "pos", "wide"),
    "at": ("at", "skipped", "between"),
    "n": ("total", "trips"),
    "count": ("count", "total", "trips"),
    "left": ("left", "remaining", "to_go"),
    "drawn": ("is_skipped",),
    "end": ("end", "stop", "limit"),
    "gap": ("gap", "skip", "leap"),
    "edge": ("edge", "margin", "trimmed"),
    "lo": ("lo", "below", "prev"),
    "hi": ("hi", "above", "next"),
}


@dataclass(frozen=True)
class Vocabulary:
    """All the names in some text, and its macros that may stand for more than one operand."""

    names: frozenset[str]
    loose: frozenset[str]

    @classmethod
    def of(cls, text: str) -> "Vocabulary":
        loose = (name for name, body in _DEFINE.findall(text) if not _ONE_OPERAND.fullmatch(body))
        return cls(frozenset(_WORD.findall(text)), frozenset(loose))


@dataclass
class Namer:
    """Serves a whole variant, so that two edits in one function never share a name."""

    _given: set[tuple[str, str]] = field(default_factory=set)  # with the function
    _names: dict[tuple[str, str], str] = field(default_factory=dict)  # by edit and variable

    def renamed(self, text: str, edit: str, functions: Collection[str], taken: Collection[str], ending: str) -> str:
        """Return an edit's text with its new names. They end in `ending`; a name that is `taken` is the user's own."""

        def name_of(match: re.Match[str]) -> str:
            if not match[1] or match[0] in taken:
                return match[0]
            if (edit, match[0]) not in self._names:
                words = _NAMES.get(match[1], (match[1],))
                names = (name + ending for name in chain(words, (f"{words[0]}{number}" for number in count(2))))
                free = (n for n in names if n not in taken and self._given.isdisjoint((n, f) for f in functions))
                self._names[edit, match[0]] = name = next(free)
                self._given.update((name, function) for function in functions)
            return self._names[edit, match[0]]

        return _VARIABLE.sub(name_of, text)
