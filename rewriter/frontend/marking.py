"""Marks that let a token be traced through the preprocessor.

Line markers cannot say which `#define` a token came from, and `#line` makes them lie. So the compiler is given a
copy of each project file in which a mark, naming the file and the token, stands before every loop keyword, `;` and
brace, and at a few other places where an extra token cannot change what a macro does. A mark adds no white space
and no line, so taking the marks out of the output gives the real preprocessed text, even inside strings.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from looppunch.rewriter.frontend.source import END, LOOP_WORDS, Directive, Source, is_name, read_source

MARK = r"`@[0-9]+\.[0-9]+@`"
Mark = tuple[int, int]  # a file's number, and a token's index in that file

_PUNCTUATION = frozenset(";{}")
_IN_SETTING_TEST = re.compile(r"[\w$]+|->|&&|\|\||[<>!=]=|[-.!&*<>()]")
_PROTECTION = re.compile(r"looppunch\s*:\s*(protect|off|on)\b", re.IGNORECASE)


@dataclass(frozen=True)
class MarkedFile:
    number: int
    source: Source
    marked: frozenset[int]
    protected_heads: frozenset[int]  # the tokens at which a protected statement or function starts
    protected_regions: tuple[range, ...]

    def protects(self, token: int) -> bool:
        return any(token in region for region in self.protected_regions)

    def overlay(self) -> bytes:
        """Return the marked copy, for the compiler to preprocess."""
        text, parts, done = self.source.text, [], 0
        for token in sorted(self.marked):
            start = self.source.starts[token]
            parts += [text[done:start], f"`@{self.number}.{token}@`"]
            done = start
        return "".join([*parts, text[done:]]).encode("latin-1")


@lru_cache(maxsize=256)
def mark_file(number: int, path: str, data: bytes) -> MarkedFile:
    source = read_source(path, data)
    heads, regions = _protected(source)
    wanted = {*heads, *(edge for region in regions for edge in (region.start, region.stop))}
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
    return MarkedFile(number, source, frozenset(marked), heads, regions)


def strip_marks(text: str) -> str:
    return re.sub(MARK, "", text)


def is_loop_keyword(source: Source, token: int) -> bool:
    """Whether the token can start a loop, as opposed to being a word that some macro pastes or quotes."""
    words = source.words
    if words[token] not in LOOP_WORDS or token + 1 == len(words):
        return False
    return words[token + 1] not in (",", ")", "##") and words[token - 1] not in ("##", "#")


def may_test_setting(source: Source, token: int) -> bool:
    """Whether the token starts an `if`, outside any macro's text, whose condition has no call, sum or subscript."""
    words = source.words
    if words[token] != "if" or words[token + 1 : token + 2] != ["("] or source.directive_of(token):
        return False
    inside = range(token + 2, source.partner.get(token + 1, 0))
    is_plain = (
        _IN_SETTING_TEST.fullmatch(words[t]) and not (is_name(words[t]) and words[t + 1] == "(") for t in inside
    )
    return bool(inside) and all(is_plain)


def _mark_code(source: Source, tokens: range, depth: int, wanted: set[int], marked: set[int]) -> int:
    """Mark a run of code between directives, and return how many parentheses are open after it."""
    words, previous = source.words, ""
    for token in tokens:
        word = words[token]
        if word == "(":
            depth += 1
        elif word == ")":
            depth = max(depth - 1, 0)
        elif word in _PUNCTUATION or token in wanted or is_loop_keyword(source, token):
            marked.add(token)
        elif may_test_setting(source, token) or (previous == ")" and is_name(word)):
            marked.add(token)  # a name there may follow a macro that is a whole statement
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
            opener = source.partner.get(token - 1, 0)
            follows_use = opener > body.start and words[opener - 1] in ("for", "while", "if")
        if follows_use or word in _PUNCTUATION or is_loop_keyword(source, token) or token in wanted:
            yield token
    if holds_loop:
        yield directive.last


def _protected(source: Source) -> tuple[frozenset[int], tuple[range, ...]]:
    """Return the first tokens of protected statements and functions, and the protected regions.

    `looppunch: protect` covers the statement, function or `#define` that follows it, or the one on whose line it
    trails. `looppunch: off` and `looppunch: on` enclose a region.
    """
    heads, regions, opened = set(), [], None
    for comment in source.comments:
        match = _PROTECTION.search(source.text, comment.start, comment.end)
        if not match:
            continue
        word, token = match[1].lower(), comment.next_token
        if word == "off":
            opened = token if opened is None else opened
        elif word == "on":
            if opened is not None:
                regions.append(range(opened, token))
            opened = None
        else:
            line_start = source.line_start(comment.start)
            while token > 0 and source.starts[token - 1] >= line_start:
                token -= 1
            if token < comment.next_token:
                regions.append(range(token, comment.next_token))
            heads.add(token)
            while token < len(source.words) and (directive := source.directive_of(token)):
                if directive.macro:
                    if token < directive.body:
                        regions.append(range(directive.first, directive.last))
                    break
                token = directive.last + 1
                heads.add(token)
    if opened is not None:
        regions.append(range(opened, len(source.words)))
    return frozenset(t for t in heads if t < len(source.words) and source.words[t] != END), tuple(regions)
