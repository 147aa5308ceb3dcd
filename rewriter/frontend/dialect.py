"""Turns GNU and pre-standard C into tokens that pycparser reads, keeping what the analyses need to know.

Each token of the result remembers the position that it came from. A construct with no standard form becomes a call
or a type that nothing is known about, so the analyses assume the worst of it.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from looppunch.rewriter.errors import Unparsable
from looppunch.rewriter.frontend.source import CLOSERS, HEADER_WORDS, OPENERS, is_name, pair_brackets, word_set
from looppunch.rewriter.frontend.stream import Stream, split_at

UNKNOWN_TYPE = "__looppunch_unknown"
ASM = "__looppunch_asm"  # called with the address of each output, then with each input
INFERRED_TYPE = "__auto_type"
TYPEOF = "__looppunch_typeof_"  # a type's name; it ends with the position of the operator that it stands for
COMPUTED_GOTO = "__looppunch_goto"
LABEL_ADDRESS = "__looppunch_label"  # called with the label's name as a string

TAGS = frozenset(("struct", "union", "enum"))
TYPE_WORDS = word_set(
    "void char short int long float double signed unsigned _Bool _Complex __signed __signed__ __complex__"
)
_TYPEOF_WORDS = word_set("__typeof __typeof__ __typeof_unqual __typeof_unqual__")
TYPE_OPERATORS = _TYPEOF_WORDS | word_set("_Atomic _BitInt _ExtInt")
BUILTIN_TYPES = word_set(
    """__builtin_va_list __builtin_ms_va_list __builtin_sysv_va_list __int128 __int128_t __uint128_t __float128
    __float80 __fp16 __bf16 __auto_type _Decimal32 _Decimal64 _Decimal128"""
) | {UNKNOWN_TYPE}
_ATTRIBUTES = word_set("__attribute__ __attribute __declspec _Alignas")
_ASM_WORDS = frozenset(("asm", "__asm", "__asm__"))
ANNOTATIONS = _ATTRIBUTES | _ASM_WORDS
_ERASED = word_set(
    """__extension__ __restrict __restrict__ __inline __inline__ _Noreturn __thread _Thread_local _Nullable
    _Nonnull _Null_unspecified __seg_fs __seg_gs __cdecl"""
)
_RENAMED = {
    **{f"__{word}{tail}": word for word in ("const", "volatile", "signed") for tail in ("", "__")},
    **dict.fromkeys(("__alignof", "__alignof__", "_Alignof"), "sizeof"),
    **dict.fromkeys(("__real", "__real__", "__imag", "__imag__"), "+"),
    "__complex__": "_Complex",
    "offsetof": "__looppunch_offsetof",
}
_STORAGE = word_set("typedef extern static auto register const volatile")
MODIFIERS = _STORAGE | _ERASED | {"inline", "restrict", "__const", "__const__", "__volatile", "__volatile__"}
_CONSTANT_BUILTINS = frozenset(("__builtin_offsetof", "__builtin_types_compatible_p", "__builtin_has_attribute"))
_TYPED_BUILTINS = frozenset(("__builtin_va_arg", "__builtin_convertvector"))
_WITH_ARGUMENTS = _ATTRIBUTES | _TYPEOF_WORDS | _CONSTANT_BUILTINS | _TYPED_BUILTINS | {"_Static_assert"}
_GCC_FLOAT = re.compile(r"_Float(?:16|32|64|128)x?")
_INTEGER = re.compile(
    r"(?:0[xX][0-9a-fA-F]+|0[bB][01]+|0[0-7]*|[1-9][0-9]*)(?:[uU]?(?:ll|LL|[lL])?|(?:ll|LL|[lL])[uU])"
)
_FLOAT = re.compile(r"(?:[0-9]*\.?[0-9]*(?:[eE][-+]?[0-9]+)?|0[xX][0-9a-fA-F.]+[pP][-+]?[0-9]+)[fFlL]?")
_NOT_ASCII = re.compile(r"[^0-9A-Za-z_$]")
_OPERAND_ENDS = frozenset((")", "]", "}", "++", "--"))
_MAX_INITIALISER = 2000


@dataclass
class Standard:
    """Standard C tokens, each with its position in the stream, and the pairs of brackets among them."""

    words: list[str] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    partner: dict[int, int] = field(default_factory=dict)

    def add(self, position: int, *words: str) -> None:
        self.words += words
        self.positions += [position] * len(words)


def identifier(word: str) -> str:
    """Return an identifier spelled in ASCII, which is all that pycparser reads."""
    return _NOT_ASCII.sub(lambda match: f"_x{ord(match[0]):02x}", word)


def standardise(stream: Stream, tokens: range, typedefs: Collection[str], *, top_level: bool) -> Standard:
    out = Standard()
    first = stream.words[tokens.start]
    is_specifier = first in TYPE_OPERATORS or first in ANNOTATIONS or first in TYPE_WORDS or first in MODIFIERS
    is_called = top_level and stream.words[tokens.start + 1 : tokens.start + 2] == ["("]
    if is_called and not is_specifier and first not in typedefs:
        out.add(tokens.start, "int")  # a function with no return type
    try:
        _translate(stream, tokens, typedefs, out)
    except (IndexError, KeyError):
        raise Unparsable("its brackets do not match") from None
    out.partner = pair_brackets(out.words, OPENERS, CLOSERS)
    return out


def _translate(stream: Stream, tokens: range, typedefs: Collection[str], out: Standard) -> None:
    position = tokens.start
    while position < tokens.stop:
        word = stream.words[position]
        if word[-1] in "\"'" and len(word) > 1:
            plain = word[-1] == "'" and len(word) == 3 and word.isascii()
            out.add(position, word if plain else '""' if word[-1] == '"' else "'\\?'")
        elif word.removeprefix(".")[:1].isdigit():
            plain = _INTEGER.fullmatch(word) is not None or _FLOAT.fullmatch(word) is not None
            out.add(position, *([word] if plain else ["(", "(", UNKNOWN_TYPE, ")", "1", ")"]))
        elif is_name(word):
            position = _translate_name(stream, position, typedefs, out)
        else:
            position = _translate_punctuation(stream, position, out)
        position += 1


def _translate_name(stream: Stream, position: int, typedefs: Collection[str], out: Standard) -> int:
    """Add the standard form of the construct that starts here, and return the position of its last token."""
    words, partner, word = stream.words, stream.partner, stream.words[position]
    following = words[position + 1]
    previous = out.words[-1] if out.words else ""
    if word in _ERASED:
        pass
    elif word in _WITH_ARGUMENTS and following != "(":
        raise Unparsable(f"a `(` must follow `{word}`")
    elif word in _ATTRIBUTES:
        return partner[position + 1]
    elif word in _ASM_WORDS and (word != "asm" or following in ("(", "volatile", "__volatile__", "goto")):
        return _translate_asm(stream, position, typedefs, out)
    elif word in _TYPEOF_WORDS:
        out.add(position, f"{TYPEOF}{position}")
        return partner[position + 1]
    elif word in TYPE_OPERATORS and following == "(":
        if previous in ("signed", "unsigned"):
            del out.words[-1], out.positions[-1]
        out.add(position, *(("volatile",) if word == "_Atomic" else ()), UNKNOWN_TYPE)
        return partner[position + 1]
    elif word == "_Atomic":
        out.add(position, "volatile")
    elif word in _CONSTANT_BUILTINS:
        out.add(position, "sizeof", "(", UNKNOWN_TYPE)
        out.add(partner[position + 1], ")")
        return partner[position + 1]
    elif word in _TYPED_BUILTINS:
        close = partner[position + 1]
        out.add(position, "__looppunch" + word, "(", "&", "(")
        _translate(stream, split_at(words, partner, range(position + 2, close), ",")[0], typedefs, out)
        out.add(close, ")", ")")
        return close
    elif word in ("__label__", "_Static_assert"):
        out.add(position, "int", f"__looppunch_{position}")  # a dummy declaration takes its place
        return words.index(";", position) - 1 if word == "__label__" else partner[position + 1]
    elif word == "goto" and following == "*":
        out.add(position, COMPUTED_GOTO, "(", ")", ",")
    elif word in ("inline", "restrict") and following not in TYPE_WORDS and not is_name(following):
        out.add(position, *(() if previous in ("*", "[", "const") else (word + "_",)))  # a name in C89
    elif previous in ("{", ",") and following == ":" and _in_initialiser(out):
        out.add(position, ".", identifier(word), "=")
        return position + 1
    elif (word in BUILTIN_TYPES and word not in ("__int128", INFERRED_TYPE)) or _GCC_FLOAT.fullmatch(word):
        if previous == "_Complex":
            del out.words[-1], out.positions[-1]
        # Compilers that lack `_Float32` get it as a typedef.
        out.add(position, word if previous in TYPE_WORDS else UNKNOWN_TYPE)
        return position + (following == "_Complex")
    else:
        if previous in _STORAGE and following in ("=", ",", ";", "[") and _lacks_type(out, word, typedefs):
            out.add(position, "int")
        out.add(position, _RENAMED.get(word) or identifier(word))
    return position


def _lacks_type(out: Standard, word: str, typedefs: Collection[str]) -> bool:
    """Whether this is the name in a declaration with an implicit `int`, such as `register i;`."""
    before = next((w for w in reversed(out.words) if w not in _STORAGE), ";")
    if before == "}" and out.words[-1] in ("const", "volatile"):
        return False
    return before in (";", "{", "}", ")") and word not in typedefs and word not in TYPE_WORDS


def _in_initialiser(out: Standard) -> bool:
    """Whether the innermost open bracket starts an initialiser, where `name:` is an old designator."""
    depth = 0
    for index in range(len(out.words) - 1, max(len(out.words) - _MAX_INITIALISER, 0), -1):
        word = out.words[index]
        depth += (word in CLOSERS) - (word in OPENERS)
        if word == "?" and depth == 0:
            return False
        if depth < 0:
            return word == "{" and out.words[index - 1] in ("=", ",")
    return False


def _translate_punctuation(stream: Stream, position: int, out: Standard) -> int:
    words, word = stream.words, stream.words[position]
    previous = out.words[-1] if out.words else ""
    if word == "?" and words[position + 1] == ":":
        out.add(position, "?", ASM)
    elif word == "..." and previous == "(":
        out.add(position, "void")  # no parameter has a name
    elif word == "..." and previous != ",":
        out.add(position, "|")  # a range in a case label or a designator
    elif word == "&&" and _takes_label_address(out, previous):
        out.add(position, LABEL_ADDRESS, "(", f'"{identifier(words[position + 1])}"')
        out.add(position + 1, ")")
        return position + 1
    elif word == "{" and previous == "=" and stream.partner[position] - position > _MAX_INITIALISER:
        inside = words[position : stream.partner[position]]
        if {"&", "&&", "++", "--", ";"}.isdisjoint(inside):
            out.add(position, "{", ASM)  # a table: its values do not matter, and are slow to parse
            return stream.partner[position] - 1
        out.add(position, word)
    else:
        out.add(position, word)
    return position


def _takes_label_address(out: Standard, previous: str) -> bool:
    if previous == ")":
        return out.words[-2] == "*"  # after a cast to a pointer
    ends_operand = previous in _OPERAND_ENDS or previous[-1:] in "\"'._$" or previous[-1].isalnum()
    return previous == "return" or not ends_operand


def _translate_asm(stream: Stream, position: int, typedefs: Collection[str], out: Standard) -> int:
    words, partner = stream.words, stream.partner
    opener = words.index("(", position)
    close = partner[opener]
    previous = out.words[-1] if out.words else ""
    after_header = previous == ")" and words[partner.get(out.positions[-1], 1) - 1] in HEADER_WORDS
    if previous not in (";", "{", "}", ":", "else", "do") and not after_header:
        return close  # the assembler name of a declaration
    out.add(position, COMPUTED_GOTO if "goto" in words[position:opener] else ASM, "(", "0")
    for number, section in enumerate(split_at(words, partner, range(opener + 1, close), ":")):
        for operand in split_at(words, partner, section, ","):
            if operand and number in (1, 2) and words[operand[-1]] == ")":
                out.add(operand.start, ",", *(("&",) if number == 1 else ()))
                _translate(stream, range(partner[operand[-1]], operand.stop), typedefs, out)
            elif operand and number == 4:
                out.add(operand.start, ",", LABEL_ADDRESS, "(", f'"{identifier(words[operand.start])}"', ")")
    out.add(close, ")")
    return close
