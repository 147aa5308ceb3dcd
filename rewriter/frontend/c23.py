"""Respells C23 as GNU C11, token for token, so that positions stay the same.

The new keywords are ordinary names in older standards, so the compiler's predefined macros decide what they are.
pycparser has a C23 mode, but the outline of a unit reads tokens without it, and the analyses want one kind of tree.
"""

from dataclasses import replace

from looppunch.rewriter.errors import Unparsable
from looppunch.rewriter.frontend.source import is_name
from looppunch.rewriter.frontend.stream import Stream

BLANK = "__extension__"  # takes the place of a token that is left out

_KEYWORDS = {
    "alignas": "_Alignas",
    "alignof": "_Alignof",
    "bool": "_Bool",
    "constexpr": "const",
    "false": "0",
    "nullptr": "0",
    "static_assert": "_Static_assert",
    "thread_local": "_Thread_local",
    "true": "1",
    "typeof": "__typeof__",
    "typeof_unqual": "__typeof_unqual__",
}
_AFTER_AUTO = frozenset(("const", "volatile", "static", "register", "restrict", "_Thread_local", "*"))


def respell(stream: Stream) -> Stream:
    """Return a copy of the stream with older spellings. The type in `enum E : type` is blanked."""
    is_c23 = _has_keywords(stream)
    keywords = _KEYWORDS if is_c23 else {} if "__STRICT_ANSI__" in stream.macros else {"typeof": "__typeof__"}
    words, partner = [keywords.get(word, word) for word in stream.words], dict(stream.partner)
    for position, word in enumerate(words):
        if word == "[" and stream.starts_attribute(position):
            close = partner.pop(position)
            del partner[partner[position + 1]]
            partner[position + 1], partner[close] = close, position + 1
            words[position : position + 2], words[close - 1 : close + 1] = ["__attribute__", "("], [BLANK, ")"]
        elif word == "enum" and (base := enum_base(stream, position)):
            words[base.start - 1 : base.stop] = [BLANK] * (len(base) + 1)
        elif word == "auto" and is_c23 and _lacks_type(words, position):
            words[position] = "__auto_type"
        elif "'" in word and word[0] in ".0123456789":
            words[position] = word.replace("'", "")
        elif word[0] == "," and word != ",":  # the rest of a table
            words[position] = BLANK
        elif word.startswith("#embed"):
            words[position] = "__looppunch_embedded"
    return replace(stream, words=words, partner=partner)


def enum_base(stream: Stream, keyword: int) -> range:
    """Return the positions of the type in `enum E : type`; none if the enum at `keyword` is given no type."""
    words, colon = stream.words, _after_names(stream, keyword + 1)
    stop = _after_names(stream, colon + 1) if words[colon : colon + 1] == [":"] else colon + 1
    return range(colon + 1, stop if words[stop : stop + 1] in (["{"], [";"]) else colon + 1)


def refuse_openmp_attributes(stream: Stream, tokens: range) -> None:
    """Raise Unparsable for `[[omp::directive(…)]]`. Only pragmas are read, so its loop would pass for a serial one."""
    for position in filter(stream.starts_attribute, tokens):
        if {"omp", "__omp__"} & set(stream.words[position : stream.partner[position]]):
            raise Unparsable("it has an OpenMP attribute, and only `#pragma omp` is understood")


def _has_keywords(stream: Stream) -> bool:
    """Whether the unit is C23. Before gcc 13 and clang 15, `-std=c2x` did not bring the keywords."""
    is_recent = stream.number("__GNUC__", 0) >= 13 or stream.number("__clang_major__", 0) >= 15
    return stream.number("__STDC_VERSION__", 0) >= (202000 if is_recent else 202311)


def _after_names(stream: Stream, position: int) -> int:
    """Return the first position that is past a run of names, attributes and parentheses."""
    words = stream.words
    while position < len(words) and (
        is_name(words[position]) or words[position] == "(" or stream.starts_attribute(position)
    ):
        position = stream.partner.get(position, position) + 1
    return position


def _lacks_type(words: list[str], auto: int) -> bool:
    """Whether nothing but the declared name follows an `auto`."""
    rest = [word for word in words[auto + 1 : auto + 9] if word not in _AFTER_AUTO]
    return rest[1:2] in (["="], ["__attribute__"]) or rest[1:3] == ["[", "["]
