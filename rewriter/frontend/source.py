"""A project file as written: its tokens with their byte offsets, its directives and its comments.

The bytes are read as Latin-1, so every encoding passes through untouched and an index into the text is a byte
offset. Nothing is expanded, and inactive `#if` groups are lexed like the rest.
"""

import re
from array import array
from bisect import bisect_right
from collections.abc import Collection, MutableSequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter

_BOM = "\xef\xbb\xbf"
END = "\n"  # the empty token that closes a directive
DIGRAPHS = {"<%": "{", "%>": "}", "<:": "[", ":>": "]", "%:": "#", "%:%:": "##"}
OPENERS = frozenset("([{")
CLOSERS = frozenset(")]}")
LOOP_WORDS = frozenset(("for", "while", "do"))
HEADER_WORDS = frozenset(("if", "for", "while", "switch"))  # a parenthesis and a statement follow each

_CONTINUATION = r"\\[ \t]*(?:\r\n?|\n)"
TOKEN = r"""
    (?:u8|[uUL])?R"(?P<delimiter>[^\s()\\]{0,16})\([\s\S]*?\)(?P=delimiter)"
  | (?:u8|[uUL])?"(?:[^"\\\r\n]|\\\r\n|\\[\s\S])*+"
  | (?:u8|[uUL])?'(?:[^'\\\r\n]|\\\r\n|\\[\s\S])*+'
  | (?:[A-Za-z_$\x80-\xff]|\\[uU])(?:[0-9A-Za-z_$\x80-\xff]+|\\[uU])*+
  | \.?[0-9](?:[eEpP][+-]|[0-9A-Za-z_.]|'(?=[0-9A-Za-z_]))*+
  | \.\.\. | <<= | >>= | -> | \+\+ | -- | << | >> | && | \|\| | [-+*/%&|^<>=!]= | \#\#
  | %:%: | <% | %> | <: | :> | %:
  | [^ \t\r\n\f\v\0]
"""
_GAP = r"(?:\s++|/\*[\s\S]*?\*/|//[^\\\r\n]*+(?=[\r\n]))*+"


def _constant(depth: int) -> str:
    """Return a pattern for a number or a character, or for a list of them in braces that nest so deep."""
    inner = depth and _constant(depth - 1)
    row = rf"| \{{ {_GAP} (?:{inner} {_GAP} (?:,{_GAP}|(?=\}})))++ \}}" if depth else ""
    return rf"(?: [-+]?\.?[0-9](?:[eEpP][+-]|[0-9A-Za-z_.])*+ | '\\?[ -~]' {row})"


# A long run of a table's constants, from the comma before them, is read as one token. A table may have millions.
TABLE = rf"(?: ,{_GAP} {_constant(2)} (?={_GAP}[,}}]) (?:{_GAP}(?=,))? ){{64,}}+"
_PIECE = re.compile(
    rf"(\r\n?|\n) | (/\*[\s\S]*?(?:\*/|\Z) | //(?:{_CONTINUATION}|[^\r\n])*+) | ({_CONTINUATION}) | ({TABLE}|{TOKEN})",
    re.VERBOSE,
)
_NAME = re.compile(r"(?:[A-Za-z_$\x80-\xff]|\\[uU])[^\"']*")
_NEWLINE = re.compile(r"\r\n?|\n")


def is_name(word: str) -> bool:
    """Whether a token is an identifier or a keyword."""
    return (word.isascii() and word.isidentifier()) or _NAME.fullmatch(word) is not None


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def pair_brackets(words: list[str], openers: Collection[str], closers: Collection[str]) -> dict[int, int]:
    """Return the index of each bracket's partner. An unmatched bracket has none."""
    partner, stack = {}, []
    for index, word in enumerate(words):
        if word in openers:
            stack.append(index)
        elif word in closers and stack:
            opener = stack.pop()
            partner[opener], partner[index] = index, opener
    return partner


def readable(text: str) -> str:
    """Decode source text as UTF-8, for names and messages."""
    text = re.sub(r"\\U([0-9a-fA-F]{8})", lambda m: chr(int(m[1], 16)).encode().decode("latin-1"), text)
    return text.encode("latin-1").decode(errors="replace")


@dataclass(frozen=True)
class Directive:
    """Tokens `first` (the `#`) to `last` (the END). A `#define` also has a macro, whose text starts at `body`."""

    name: str
    first: int
    last: int
    macro: str | None = None
    parameters: tuple[str, ...] = ()
    body: int = 0


@dataclass(frozen=True)
class Comment:
    start: int
    end: int
    next_token: int


@dataclass(eq=False)
class Source:
    path: str
    text: str
    words: list[str] = field(default_factory=list)
    starts: MutableSequence[int] = field(default_factory=lambda: array("I"))
    ends: MutableSequence[int] = field(default_factory=lambda: array("I"))
    directives: list[Directive] = field(default_factory=list)
    comments: list[Comment] = field(default_factory=list)

    @cached_property
    def line_starts(self) -> list[int]:
        return [len(_BOM) if self.text.startswith(_BOM) else 0, *(m.end() for m in _NEWLINE.finditer(self.text))]

    @cached_property
    def partner(self) -> dict[int, int]:
        """The token that matches each parenthesis."""
        return pair_brackets(self.words, {"("}, {")"})

    @cached_property
    def _groups(self) -> list[tuple[int, ...]]:
        """The conditional groups that are open at the start, and after each directive."""
        groups: list[tuple[int, ...]] = [()]
        for directive in self.directives:
            outer = groups[-1][:-1] if directive.name.startswith(("el", "endif")) else groups[-1]
            groups.append((*outer, directive.first) if directive.name.startswith(("if", "el")) else outer)
        return groups

    def line_of(self, offset: int) -> int:
        return max(bisect_right(self.line_starts, offset), 1)

    def line_start(self, offset: int) -> int:
        return self.line_starts[self.line_of(offset) - 1]

    def token_at(self, offset: int) -> int:
        """Return the last token that starts at or before the offset."""
        return bisect_right(self.starts, offset) - 1

    def directive_of(self, token: int) -> Directive | None:
        count = self._directives_up_to(token)
        return self.directives[count - 1] if count and token <= self.directives[count - 1].last else None

    def directives_between(self, first: int, last: int) -> list[Directive]:
        """Return the directives that start after token `first`, up to and including token `last`."""
        return self.directives[self._directives_up_to(first) : self._directives_up_to(last)]

    def groups_of(self, token: int) -> tuple[int, ...]:
        """Return the `#if` groups around a token, outermost first, each named by its directive's first token."""
        return self._groups[self._directives_up_to(token)]

    def _directives_up_to(self, token: int) -> int:
        return bisect_right(self.directives, token, key=attrgetter("first"))

    def one_line(self, first: int, last: int) -> str:
        """Return the text of a run of tokens, with each comment or line break in it reduced to a space."""
        text = ""
        for token in range(first, last + 1):
            is_apart = token > first and self.starts[token] > self.ends[token - 1]
            text += " " * is_apart + self.text[self.starts[token] : self.ends[token]]
        return text

    def newline_at(self, offset: int) -> str:
        """Return the line ending of the line that holds an offset."""
        match = _NEWLINE.search(self.text, offset) or _NEWLINE.search(self.text)
        return match[0] if match else "\n"

    def indent_at(self, offset: int) -> str:
        start = self.line_start(offset)
        line = self.text[start : min(offset, start + 400)]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def leads_line(self, offset: int) -> bool:
        return self.line_start(offset) + len(self.indent_at(offset)) == offset


def read_source(path: str, data: bytes) -> Source:
    source = Source(path, data.decode("latin-1"))
    words, starts, ends = source.words, source.starts, source.ends
    line_is_empty, directive, spellings = True, -1, dict(DIGRAPHS)  # equal words share one string
    for match in _PIECE.finditer(source.text, source.line_starts[0]):
        kind = match.lastindex
        if kind == 4:
            word = spellings.setdefault(match[4], match[4])
            if line_is_empty and word == "#":
                directive = len(words)
            line_is_empty = False
            words.append(word)
            starts.append(match.start())
            ends.append(match.end())
        elif kind == 1:
            if directive >= 0:
                _close_directive(source, directive)
            line_is_empty, directive = True, -1
        elif kind == 2:
            source.comments.append(Comment(match.start(), match.end(), len(words)))
    if directive >= 0:
        _close_directive(source, directive)
    return source


def _close_directive(source: Source, first: int) -> None:
    words, last = source.words, len(source.words)
    words.append(END)
    source.starts.append(source.ends[-1])
    source.ends.append(source.ends[-1])
    name = words[first + 1]
    if name != "define" or first + 2 >= last:
        source.directives.append(Directive(name, first, last))
        return
    body, parameters = first + 3, ()  # type: int, tuple[str, ...]
    if words[body] == "(" and source.starts[body] == source.ends[body - 1] and ")" in words[body:last]:
        close = words.index(")", body)
        parameters = (*filter(is_name, words[body:close]), "__VA_ARGS__", "__VA_OPT__")
        body = close + 1
    source.directives.append(Directive(name, first, last, words[first + 2], parameters, body))
