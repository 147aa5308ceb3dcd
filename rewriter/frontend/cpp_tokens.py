"""Names the C++ in a function that cannot be read as C, from its tokens alone."""

from looppunch.rewriter.frontend.cpp_outline import CppOutline
from looppunch.rewriter.frontend.dialect import TYPE_WORDS
from looppunch.rewriter.frontend.source import is_name, readable, word_set
from looppunch.rewriter.frontend.stream import Stream, split_at
from looppunch.rewriter.frontend.toplevel import Definition

_KEYWORDS = word_set(
    "this template typename class try throw dynamic_cast typeid decltype using operator co_await co_yield co_return"
)
_STANDARD = word_set(
    """min max abs fabs sqrt cbrt exp exp2 expm1 log log2 log10 log1p pow sin cos tan asin acos atan atan2 sinh cosh
    tanh erf erfc floor ceil round trunc rint lrint lround fmin fmax fmod hypot fma copysign ldexp size_t ptrdiff_t
    int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t memcpy memmove memset malloc calloc realloc free
    printf fprintf puts exit rand strlen strcmp atoi atof"""
)


def foreign_token(stream: Stream, outline: CppOutline, function: Definition) -> str | None:
    """Return what a function has that C has not, to follow "it" in a message."""
    words = stream.words
    for at in function.tokens[:-1]:
        word, previous, following = words[at], words[at - 1], words[at + 1 : at + 3]
        written = readable("".join(stream.written[at : stream.spans.get(at, at) + 1]))
        is_type = word in TYPE_WORDS or word in outline.typedefs or word in ("auto", "__auto_type")
        if word in _KEYWORDS or word in outline.foreign:
            return f"uses `{written}`" + (f", which is {outline.foreign[word]}" if word in outline.foreign else "")
        if following == [":", ":"] and is_name(word):
            return f"uses `{written}::{readable(words[at + 3])}`"
        if at in stream.spans and word not in _STANDARD and (is_type or word not in outline.heads):
            return f"uses `{written}`"
        if word in outline.library_names and not _is_known(outline, word) and _starts_declaration(stream, at):
            return f"uses the library's type `{written}`"
        if is_type and following[:1] in (["&"], ["&&"]) and at > function.brace and is_name(following[-1]):
            return f"declares the reference `{readable(following[1])}`"
        if word == "[" and previous in ("=", "(", ",", "return"):
            return "has a lambda"
        if (
            word == "for"
            and len(split_at(words, stream.partner, range(at + 2, stream.partner.get(at + 1, 0)), ";")) < 3
        ):
            return "has a range-based `for`"
    return None


def _is_known(outline: CppOutline, word: str) -> bool:
    return word in outline.typedefs or word in TYPE_WORDS or word in outline.declarations


def _starts_declaration(stream: Stream, at: int) -> bool:
    """Whether a word that is no keyword opens a statement as a type would: `vector<` or `string name`."""
    word, following = stream.words[at], stream.words[at + 1]
    is_keyword = word in ("return", "else", "do", "goto", "case", "delete", "struct", "enum", "union", "typedef")
    is_modifier = word in ("static", "const", "register", "extern", "volatile", "inline") or word.startswith("_")
    is_first = stream.words[at - 1] in (";", "{", "}", "const", "static")
    return is_first and is_name(word) and not (is_keyword or is_modifier) and (following == "<" or is_name(following))
