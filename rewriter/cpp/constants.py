"""Finds, by its tokens, the C++ code that the compiler may run itself, where an edit would change a constant."""

from collections.abc import Iterator

from looppunch.rewriter.frontend.source import CLOSERS, OPENERS, is_name, word_set
from looppunch.rewriter.frontend.stream import Stream

_MARKS = word_set("constexpr consteval constinit static_assert")


def is_constant_code(stream: Stream, position: int) -> bool:
    """From C++17 on a lambda is `constexpr` unmarked, so one without captures is judged by its uses."""
    heads = list(_heads(stream, position))
    if _is_marked(stream, heads):
        return True
    lambdas = (at for at in heads if stream.words[at : at + 2] == ["[", "]"] and not is_name(stream.words[at - 1]))
    return stream.number("__cplusplus", 0) >= 201703 and any(_is_folded(stream, at) for at in lambdas)


def _heads(stream: Stream, position: int, *, own: bool = False) -> Iterator[int]:
    """Yield, backwards, what leads up to each bracket that is open at a position; with `own`, to the position too.

    A closed bracket is yielded as its opener.
    """
    words, is_head = stream.words, own
    while (position := position - 1) >= 0:
        word, after = words[position], words[position + 1]
        ends = word == ";" or (word == "}" and (after in ("~", "[") or (is_name(after) and after != "catch")))
        is_head = word in OPENERS or (is_head and not ends)
        position = stream.partner.get(position, position) if word in CLOSERS else position
        if is_head:
            yield position


def _is_marked(stream: Stream, heads: list[int]) -> bool:
    return any(stream.words[at] in _MARKS and stream.words[at - 1] != "if" for at in heads)


def _is_folded(stream: Stream, introducer: int) -> bool:
    """Whether a lambda, or its variable, is used in marked code, or gives a `const` its value from literals."""
    words, body = stream.words, stream.words.index("{", introducer)
    uses = [(introducer, stream.partner[body] + 1)]
    if words[introducer - 1] == "=":
        name = words[introducer - 2]
        ends = (stream.partner.get(at, at) for at in _heads(stream, introducer) if words[at] == "{")
        scope = range(body, next((end for end in ends if end > body), len(words)))
        uses += [(at, at + 1) for at in scope if words[at] == name and not stream.is_system(at)]
    for first, after in uses:
        heads = list(_heads(stream, first, own=True))
        is_literal = words[after] == "(" and not any(map(is_name, words[after : stream.partner[after]]))
        if _is_marked(stream, heads) or (is_literal and any(words[at] in ("const", "case", "enum") for at in heads)):
            return True
    return False
