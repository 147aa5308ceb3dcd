"""Marks that let a token be traced through the preprocessor.

Line markers cannot say which `#define` a token came from, and `#line` makes them lie. So the compiler is given a
copy of each project file in which a mark, naming the file and the token, stands before every loop keyword, `;` and
brace, and at a few other places where an extra token cannot change what a macro does. A mark adds no white space
and no line, so taking the marks out of the output gives the real preprocessed text, even inside strings.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from looppunch.rewriter.protection import Protection, find_protection
from looppunch.rewriter.source import Directive, Source, is_name, read_source

MARK = r"`@[0-9]+\.[0-9]+@`"
Mark = tuple[int, int]  # a file's number, and a token's index in that file

_MARK = re.compile(MARK)
_PUNCTUATION = frozenset(";{}")
_LOOP_WORDS = frozenset(("for", "while", "do"))


@dataclass(frozen=True)
class MarkedFile:
    number: int
    source: Source
    protection: Protection
    marked: frozenset[int]

    def overlay(self) -> bytes:
        """The copy for the compiler to preprocess."""
        text, parts, done = self.source.text, [], 0
        for token in sorted(self.marked):
            start = self.source.starts[token]
            parts += [text[done:start], f"`@{self.number}.{token}@`"]
            done = start
        return "".join([*parts, text[done:]]).encode("latin-1")


def mark_file(number: int, path: str, data: bytes) -> MarkedFile:
    source = read_source(path, data)
    protection = find_protection(source)
    wanted = {*protection.heads, *(edge for region in protection.regions for edge in (region.start, region.stop))}
    marked: set[int] = set()
    first, depth, previous = 0, 0, ""
    for directive in [*source.directives, None]:
        stop = directive.first if directive else len(source.words)
        if first < stop:
            # The first token after a directive is marked to show whether its `#if` group is active.
            if source.words[first] != "(" or not is_name(previous):
                marked.add(first)
            depth = _mark_code(source, range(first, stop), depth, wanted, marked)
            previous = source.words[stop - 1]
        if directive:
            marked.update(_macro_marks(source, directive, wanted))
            first = directive.last + 1
    return MarkedFile(number, source, protection, frozenset(marked))


def strip_marks(text: str) -> str:
    return _MARK.sub("", text)


def is_loop_keyword(source: Source, token: int) -> bool:
    """Whether the token can start a loop, as opposed to being a word that some macro pastes or quotes."""
    words = source.words
    if words[token] not in _LOOP_WORDS or token + 1 == len(words):
        return False
    return words[token + 1] not in (",", ")", "##") and words[token - 1] not in ("##", "#")


def _mark_code(source: Source, tokens: range, depth: int, wanted: set[int], marked: set[int]) -> int:
    """Marks a run of code between directives, and returns how many parentheses are open after it."""
    words, previous = source.words, ""
    for token in tokens:
        word = words[token]
        if word == "(":
            depth += 1
        elif word == ")":
            depth = max(depth - 1, 0)
        elif word in _PUNCTUATION or token in wanted or (word in _LOOP_WORDS and is_loop_keyword(source, token)):
            marked.add(token)
        elif previous == ")" and is_name(word):
            marked.add(token)  # it may follow a macro that is a whole statement
        elif depth == 0 and is_name(previous) and source.text[source.ends[token - 1]] in "\r\n":
            marked.add(token)
        previous = word
    return depth


def _macro_marks(source: Source, directive: Directive, wanted: set[int]) -> Iterator[int]:
    if not directive.macro:
        return
    words, body = source.words, range(directive.body, directive.last)
    holds_loop = any(is_loop_keyword(source, token) for token in body)
    for token in body:
        word, previous = words[token], words[token - 1] if token > body.start else ""
        if previous in ("##", "#") or word in ("##", "("):
            continue
        follows_use = holds_loop and previous == ")" and is_name(word)
        if follows_use and word in directive.parameters:  # it may bring the arguments of the macro before it
            follows_use = _closes_header(words, token - 1, body.start)
        if follows_use or word in _PUNCTUATION or is_loop_keyword(source, token) or token in wanted:
            yield token
    if holds_loop:
        yield directive.last


def _closes_header(words: list[str], close: int, limit: int) -> bool:
    depth = 0
    for token in range(close, limit, -1):
        depth += (words[token] == ")") - (words[token] == "(")
        if depth == 0:
            return words[token - 1] in ("for", "while", "if")
    return False
