"""Respells the little C++ that C-like code has, token for token. `dialect` translates casts, `new` and `delete`."""

from dataclasses import replace

from looppunch.rewriter.frontend.c23 import BLANK
from looppunch.rewriter.frontend.source import is_name
from looppunch.rewriter.frontend.stream import Stream

_KEYWORDS = {"__null": "0", "wchar_t": "int", "char16_t": "short", "char32_t": "int"}


def respell_cpp(stream: Stream) -> Stream:
    """Return a copy of a stream that has had C23's spellings replaced. Names lose their namespaces."""
    words, partner = [_KEYWORDS.get(word, word) for word in stream.words], dict(stream.partner)
    result = replace(stream, words=words, partner=partner, spans={}, references={})
    namespaces = {words[at + 1] for at, word in enumerate(words[:-1]) if word == "namespace" and is_name(words[at + 1])}
    for at, word in enumerate(words[:-3]):
        word, following = words[at], words[at + 1]
        if word == "noexcept" or (word == "throw" and words[at - 1] == ")" and words[at + 1 : at + 3] == ["(", ")"]):
            stop = partner[at + 1] + 1 if following == "(" and at + 1 in partner else at + 1
            _blank(result, range(at, stop))
        elif word == "extern" and following[0] == '"' and words[at + 2] != "{":
            words[at + 1] = BLANK
        elif word == "using" and words[at + 2] == "=" and not stream.is_system(at):
            stop = words.index(";", at)
            if all(is_name(each) or each == "*" for each in words[at + 3 : stop]):
                words[at:stop] = ["typedef", *words[at + 3 : stop], following, BLANK]
        elif (word in namespaces or _is_global_scope(words, at)) and not stream.is_system(at):
            last = at + 2 * (word == ":")
            while words[last] in namespaces and words[last + 1 : last + 3] == [":", ":"]:
                last += 3
            if last > at and is_name(words[last]) and words[last + 1] != ":":
                words[at], result.spans[at] = words[last], last
                _blank(result, range(at + 1, last + 1))
    return result


def _is_global_scope(words: list[str], at: int) -> bool:
    previous = words[at - 1]
    return words[at] == words[at + 1] == ":" and (previous == "return" or not (is_name(previous) or previous in ">>:"))


def _blank(stream: Stream, positions: range) -> None:
    for position in positions:
        stream.words[position] = BLANK
        stream.partner.pop(position, None)
