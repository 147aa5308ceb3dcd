"""A preprocessed unit as one list of tokens, with its marks, pragmas and macro names in side tables.

A position is an index into that list. A mark or a pragma has the position of the token that follows it.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from operator import itemgetter

from looppunch.rewriter.errors import Unparsable
from looppunch.rewriter.frontend.marking import MARK, Mark, strip_marks
from looppunch.rewriter.frontend.source import (
    CLOSERS,
    DIGRAPHS,
    HEADER_WORDS,
    LOOP_WORDS,
    OPENERS,
    TABLE,
    TOKEN,
    is_name,
)

_PIECE = re.compile(
    rf"""^[ \t]*\#(?: (?:define|undef)[ ].*(?:\n+\#(?:define|undef)[ ].*)*+ | (?:embed(?:.*\\\n)*)?.* )
    | {MARK} | /\*[\s\S]*?\*/ | {TABLE} | {TOKEN}""",
    re.VERBOSE | re.MULTILINE,
)
_DEFINE = re.compile(r"^[ \t]*#\s*define\s+([^\s(]+)(.*)", re.MULTILINE)
_LINE_MARKER = re.compile(r'\s*#\s*(?:line\s+)?[0-9]+\s+"((?:[^"\\]|\\.)*)"((?: [0-9])*)')
_QUOTES = re.compile(r"""^(?:[^"#]|"(?:\\.|[^"\\])*"|##)*+#\s*\w""")
_SPECIAL = frozenset("()[]{}#` \t\"'uULR/<%:")


@dataclass
class Stream:
    words: list[str] = field(default_factory=list)
    partner: dict[int, int] = field(default_factory=dict)  # of each bracket
    marks: list[tuple[int, Mark]] = field(default_factory=list)  # in order, each with its position
    positions: dict[Mark, list[int]] = field(default_factory=dict)
    quoted: set[Mark] = field(default_factory=set)  # those that a macro's `#` has put in a string
    pragmas: dict[int, list[str]] = field(default_factory=dict)
    macros: dict[str, str] = field(default_factory=dict)  # every name that is ever defined, and its last text
    nested_files: set[str] = field(default_factory=set)  # included inside a function or an initialiser
    sections: list[tuple[int, bool]] = field(default_factory=list)  # where each starts, and if in a system header
    files: list[tuple[int, str]] = field(default_factory=list)  # where each section starts, and its file
    glued: set[int] = field(default_factory=set)  # the tokens that C++ reads as one with the token before

    @property
    def is_cpp(self) -> bool:
        return "__cplusplus" in self.macros

    def quotes_arguments(self, name: str, depth: int = 3) -> bool:
        """Whether a macro applies `#` to a parameter, itself or through another. `assert` only reports a failure."""
        text = self.macros.get(name, "")
        if not text.startswith("(") or name == "assert":
            return False
        called = set(re.findall(r"(\w+)\s*\(", text)) - {name} if depth else ()
        return bool(_QUOTES.search(text)) or any(self.quotes_arguments(other, depth - 1) for other in called)

    def is_system(self, position: int) -> bool:
        index = bisect_right(self.sections, position, key=lambda section: section[0])
        return index > 0 and self.sections[index - 1][1]

    def file_at(self, position: int) -> str:
        """Return the name, without its folder, of the file that a token is from."""
        index = bisect_right(self.files, position, key=lambda section: section[0])
        return self.files[index - 1][1].rpartition("/")[2] if index else ""

    def starts_attribute(self, position: int) -> bool:
        return self.words[position : position + 2] == ["[", "["] and position in self.partner

    def before_attributes(self, statement: int) -> int:
        """Return the position at which a statement's `[[attributes]]` start, or its own if it has none."""
        while self.words[statement - 2 : statement] == ["]", "]"]:
            statement = self.partner[statement - 1]
        return statement

    def number(self, macro: str, default: int) -> int:
        """Return the value of a predefined macro such as `__SIZEOF_LONG__`."""
        text = self.macros.get(macro, "").strip().rstrip("L")
        return int(text) if text.isdigit() else default


def included_files(text: str) -> list[str]:
    """Return the files that preprocessed text includes, spelled as the compiler opened them."""
    markers = (_LINE_MARKER.match(line) for line in re.findall(r"^#[ 0-9]+\"[^\n]*", text, re.MULTILINE))
    return list(dict.fromkeys(_file_name(marker) for marker in markers if marker and "1" in marker[2]))


def _file_name(marker: re.Match[str]) -> str:
    return marker[1].encode("latin-1").decode("unicode_escape")


def read_stream(text: str) -> Stream:
    stream = Stream()
    words, partner = stream.words, stream.partner
    open_brackets: list[int] = []
    for word in (
        _cpp_pieces(text, stream) if "\n#define __cplusplus " in text else map(itemgetter(0), _PIECE.finditer(text))
    ):
        head = word[0]
        if head in _SPECIAL:
            if head == "`" and len(word) > 1:
                mark = _mark(word)
                stream.marks.append((len(words), mark))
                stream.positions.setdefault(mark, []).append(len(words))
                continue
            if head in "# \t" and not word.startswith("#embed"):  # gcc leaves it, with the data, as part of a list
                _read_directive(stream, word, bool(open_brackets))
                continue
            if word.startswith("/*"):
                continue
            if "`" in word:
                stream.quoted.update(map(_mark, re.findall(MARK, word)))
            word = strip_marks(word) if "`" in word else DIGRAPHS.get(word, word)
            if word in OPENERS:
                open_brackets.append(len(words))
            elif word in CLOSERS and open_brackets:
                opener = open_brackets.pop()
                partner[opener], partner[len(words)] = len(words), opener
        words.append(word)
    return stream


def _cpp_pieces(text: str, stream: Stream) -> Iterator[str]:
    """Yield C's tokens, and note those that are parts of one in C++: `::`, `.*`, `->*`, `<=>`, a literal's suffix."""
    previous, end = "", -1
    for match in _PIECE.finditer(text.replace("<::", "< ::")):
        word = match[0]
        is_suffix = previous[-1:] in ('"', "'") and is_name(word)
        if match.start() == end and (is_suffix or previous + word in ("::", ".*", "->*", "<=>")):
            stream.glued.add(len(stream.words))
        previous, end = word, match.end()
        yield word


def _mark(text: str) -> Mark:
    number, _, token = text[2:-2].partition(".")
    return int(number), int(token)


def _read_directive(stream: Stream, line: str, nested: bool) -> None:
    if defines := _DEFINE.findall(line):  # a run of them is one piece
        stream.macros.update(defines)
    elif marker := _LINE_MARKER.match(line):
        stream.sections.append((len(stream.words), "3" in marker[2]))
        stream.files.append((len(stream.words), marker[1]))
        if nested and "1" in marker[2]:
            stream.nested_files.add(_file_name(marker))
    elif re.match(r"\s*#\s*(pragma|ident)\b", line):
        stream.pragmas.setdefault(len(stream.words), []).append(strip_marks(line).strip())


def statement_end(words: list[str], partner: dict[int, int], position: int) -> int:
    """Return the position of the last token of the statement that starts here, without parser or recursion."""
    pending: list[str] = []
    try:
        while True:
            word = words[position]
            if word in HEADER_WORDS:
                pending.append(word)
                position = partner[position + 1 + (words[position + 1] == "constexpr")] + 1
            elif word == "try" and words[position + 1] == "{":  # its last handler's block ends it
                position += 1
                while words[partner[position] + 1] == "catch":
                    position = partner[partner[position] + 2] + 1
            elif word == "do":
                pending.append(word)
                position += 1
            elif word == "[" or words[position : position + 2] == ["__attribute__", "("]:
                position = partner[position + (word != "[")] + 1
            elif word == "case" or (words[position + 1] == ":" and is_name(word)):
                position = _label_end(words, partner, position) + 1
            else:
                position = partner[position] if word == "{" else _semicolon(words, partner, position)
                while pending:
                    word = pending.pop()
                    if word == "do":
                        position = partner[position + 2] + 1
                    elif word == "if" and words[position + 1] == "else":
                        position += 2
                        break
                else:
                    return position
    except (IndexError, KeyError):
        raise Unparsable("a statement is not closed") from None


def _semicolon(words: list[str], partner: dict[int, int], position: int) -> int:
    while words[position] != ";":
        if words[position] in CLOSERS:
            return position - 1
        position = partner.get(position, position) + 1
    return position


def _label_end(words: list[str], partner: dict[int, int], position: int) -> int:
    questions = 0
    while words[position] != ":" or questions:
        questions += (words[position] == "?") - (words[position] == ":")
        position = (partner[position] if words[position] in OPENERS else position) + 1
    return position


def split_at(words: list[str], partner: dict[int, int], inside: range, separator: str) -> list[range]:
    """Cut a range at each separator that is not inside brackets."""
    parts, start, position = [], inside.start, inside.start
    while position < inside.stop:
        if words[position] == separator:
            parts.append(range(start, position))
            start = position + 1
        position = max(partner.get(position, position), position) + 1
    return [*parts, range(start, inside.stop)]


def find_branches(stream: Stream, keywords: Iterable[int]) -> dict[int, int]:
    """Return the first and last position of each `if` at one of these positions that may hold a call or a loop."""
    words = stream.words
    extents = {first: statement_end(words, stream.partner, first) for first in keywords if words[first] == "if"}

    def is_work(at: int) -> bool:
        return words[at + 1] == "(" and is_name(words[at]) and words[at] not in ("if", "return", "sizeof", "switch")

    work = list(filter(is_work, range(min(extents, default=0), max(extents.values(), default=0))))
    return {first: last for first, last in extents.items() if bisect_left(work, first) < bisect_left(work, last)}


def find_loops(stream: Stream, body: range) -> dict[int, int]:
    """Return the first and last position of each loop in a function's body. A `do … while (0)` is no loop."""
    words, loops, tails = stream.words, {}, set()
    for position in body:
        word = words[position]
        if word in LOOP_WORDS and position not in tails:
            last = statement_end(words, stream.partner, position)
            if word == "do":
                opener = stream.partner.get(last - 1, last)
                tails.add(opener - 1)
                if all(w in ("(", ")", "0", "false", "void", ",") for w in words[opener:last]):
                    continue
            loops[position] = last
    return loops
