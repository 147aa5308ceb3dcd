"""Turns the C that a template wrote into what a person would type: its macros expanded, and their numbers folded.

Only numbers and parentheses that a macro brought are simplified, so the user's own text keeps its spelling.
"""

import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from looppunch.rewriter.emit.text import Text
from looppunch.rewriter.frontend.source import CLOSERS, OPENERS, is_name, pair_brackets, read_source

# Operators from the loosest to the tightest. Brackets and the ends of a statement are looser than all.
_OPERATORS = (
    *(",", "= += -= *= /= %= &= |= ^= <<= >>=", "? :", "||", "&&", "|", "^", "&"),
    *("== !=", "< <= > >=", "<< >>", "+ -", "* / %"),
)
LEVELS = {word: level for level, words in enumerate(_OPERATORS, 1) for word in words.split()}
UNARY, POSTFIX = len(_OPERATORS) + 1, len(_OPERATORS) + 2
# Compilers ask for parentheses around an operand of the first kind, when it stands beside one of the second.
_UNCLEAR = {
    (LEVELS[inner], LEVELS[outer])
    for inners, outers in (("&&", "||"), ("== <", "== <"), ("^ & == < << + *", "| ^ & <<"))
    for inner in inners.split()
    for outer in outers.split()
}
_TYPE_WORDS = frozenset(("void", "char", "short", "int", "long", "float", "double", "signed", "unsigned"))
_OPERATOR_WORDS = ("and", "or", "xor", "not", "not_eq", "bitand", "bitor", "compl")  # in C, they may be names
_NUMBER = re.compile(r"(0|[1-9][0-9]{0,8})(L?)|[0-9]{1,9}\.[0-9]{1,6}")
_ON_ANY = {"+": operator.add, "-": operator.sub, "*": operator.mul, ">": operator.gt, "==": operator.eq}
_ON_INTEGERS = _ON_ANY | {"/": operator.floordiv, "%": operator.mod}
_ON_REALS = _ON_ANY | {"/": operator.truediv}
_NEUTRAL = {"+": "0", "-": "0", "*": "1", "/": "1", "&&": "1", "||": "0"}


@dataclass(frozen=True)
class _Token:
    word: str
    gap: str  # the blanks before it
    is_ours: bool = False  # a macro brought it, or it is a parenthesis around such a token


def _tokens(text: str) -> list[_Token]:
    found = Text(text)
    gaps = (text[blanks.start : blanks.stop] for blanks in map(found.blanks_before, range(len(found.words))))
    return [_Token(word, gap) for word, gap in zip(found.words, gaps, strict=True) if not word.startswith("/*")]


def _spaced(tokens: list[_Token], gap: str) -> list[_Token]:
    return [replace(tokens[0], gap=gap), *tokens[1:]]


class Inliner:
    """Expands the macros of some `#define`s. `is_loose` tells the names that may be more than an operand."""

    def __init__(self, definitions: str, is_loose: Callable[[str], bool]) -> None:
        source, self._is_loose = read_source("", definitions.encode()), is_loose
        self._macros = {
            each.macro: (each.parameters[:-2], _tokens(source.one_line(each.body, each.last - 1)))
            for each in source.directives
            if each.macro and each.body < each.last
        }

    def plain(self, text: str, beside: int = 0) -> str:
        """Return a line without macros and comments. `beside` is the level of the operators around it."""
        tokens = self._expanded(_tokens(text))
        for first, last in _Line(tokens, beside, self._is_loose).partner.items():
            if tokens[first].word == "(" and any(each.is_ours for each in tokens[first:last]):
                tokens[first] = replace(tokens[first], is_ours=True)
        while simpler := next(_Line(tokens, beside, self._is_loose).simplifications(), None):
            start, stop, new = simpler
            rest = [*new, *tokens[stop:]]
            tokens[start:] = _spaced(rest, tokens[start].gap) if new else rest
        return "".join(each.gap + each.word for each in tokens) + text[len(text.rstrip()) :]

    def _expanded(self, tokens: list[_Token]) -> list[_Token]:
        at = next((at for at, each in enumerate(tokens) if each.word in self._macros), None)
        if at is None:
            return tokens
        parameters, body = self._macros[tokens[at].word]
        line = _Line(tokens, 0, self._is_loose)
        end = line.partner[at + 1] if parameters else at
        commas = [at + 1, *(each for each in line.outermost(at + 2, end) if tokens[each].word == ","), end]
        arguments = {name: tokens[commas[n] + 1 : commas[n + 1]] for n, name in enumerate(parameters)}
        new = []
        for each in body:
            argument = arguments.get(each.word, [each])
            is_ours = each.word not in arguments or (len(argument) == 1 and argument[0].word.isdigit())
            new += _spaced([replace(argument[0], is_ours=True)] if is_ours else argument, each.gap)
        return self._expanded([*tokens[:at], *_spaced(new, tokens[at].gap), *tokens[end + 1 :]])


_Replacement = tuple[int, int, list[_Token]]


@dataclass
class _Line:
    """Some tokens, which need not be a whole statement nor have balanced brackets."""

    tokens: list[_Token]
    beside: int
    is_loose: Callable[[str], bool]

    @cached_property
    def partner(self) -> dict[int, int]:
        return pair_brackets([each.word for each in self.tokens], OPENERS, CLOSERS)

    def word(self, at: int) -> str:
        return self.tokens[at].word if 0 <= at < len(self.tokens) else ""

    def outermost(self, start: int, stop: int) -> Iterator[int]:
        """Yield the tokens that are in no brackets, and the brackets that open."""
        while start < stop:
            yield start
            start = max(self.partner.get(start, start), start) + 1

    def is_cast(self, at: int) -> bool:
        """Whether a parenthesis opens or closes the name of a built-in type. In C++, `(int(n))` is an operand."""
        first, last = sorted((at, self.partner.get(at, at)))
        is_type = self.word(first) == "(" and self.word(first + 1) in _TYPE_WORDS and not is_name(self.word(first - 1))
        return is_type and OPENERS.isdisjoint(map(self.word, range(first + 1, last)))

    def ends_operand(self, at: int) -> bool:
        word = self.word(at)
        if word in ("++", "--"):
            return self.ends_operand(at - 1)
        return not self.is_cast(at) if word in (")", "]") else bool(word) and word not in (*LEVELS, *"([{};!~")

    def level(self, at: int) -> int:
        """Return how tightly a token holds the operand that stands next to it."""
        word = self.word(at)
        if word in LEVELS and self.ends_operand(at - 1):
            return LEVELS[word]
        return UNARY if word else self.beside

    def before(self, at: int) -> int:
        return 0 if self.word(at - 1) in tuple("([{};") else self.level(at - 1)

    def after(self, at: int) -> int:
        word = self.word(at + 1)
        return 0 if word in tuple(")]};") else POSTFIX if word and word not in LEVELS else self.level(at + 1)

    def loosest(self, start: int, stop: int) -> int:
        levels = [POSTFIX]
        for at in self.outermost(start, stop):
            if self.word(at) in (*LEVELS, "!", "~", "++", "--", "sizeof") or self.is_cast(at):
                levels.append(self.level(at))
            elif self.word(at - 1) == ")" and at > start and self.word(at) not in ("[", ".", "->"):
                levels.append(UNARY)  # what came before may be a cast to a type of the user's
            if self.word(at) in (";", "{", *_OPERATOR_WORDS) or self.is_loose(self.word(at)):
                levels.append(0)
        return min(levels)

    def simplifications(self) -> Iterator[_Replacement]:
        """Yield what can be replaced, from right to left, so that a parenthesis comes after what it holds."""
        for at, token in reversed(list(enumerate(self.tokens))):
            if token.is_ours and token.word == "(" and at in self.partner and self._is_needless(at):
                yield at, self.partner[at] + 1, self.tokens[at + 1 : self.partner[at]]
            elif token.is_ours and _NUMBER.fullmatch(token.word):
                yield from self._unary_folds(at)
                yield from self._arithmetic(at - 1)
                yield from self._arithmetic(at + 1)
                yield from self._identities(at)

    def _is_needless(self, at: int) -> bool:
        end = self.partner[at]
        if self.is_cast(at) or self.ends_operand(at - 1):  # as in a call, or after `if`
            return False
        inner, left, right = self.loosest(at + 1, end), self.before(at), self.after(end)
        if inner <= LEVELS["="] or {(inner, left), (inner, right)} & _UNCLEAR:
            return False
        is_free_on_left = inner > left or (inner == UNARY and self.is_cast(at - 1))
        return is_free_on_left and (inner > right or inner == right != LEVELS["?"])

    def _unary_folds(self, at: int) -> Iterator[_Replacement]:
        word, before = self.word(at), "".join(map(self.word, range(at - 3, at)))
        if self.word(at - 1) == "!":
            yield at - 1, at + 1, _number(str(int(not _value(word))))
        elif "." not in word and before in ("(int)", "(long)", "(double)") and self.is_cast(at - 1):
            yield at - 3, at + 1, _number(word.rstrip("L") + {"(long)": "L", "(double)": ".0"}.get(before, ""))
        elif (self.word(at - 2), word, self.word(at + 1), self.word(at + 2)) == ("if", "1", ")", "{"):
            yield at - 2, at + 3, [self.tokens[at + 2]]

    def _arithmetic(self, at: int) -> Iterator[_Replacement]:
        """Fold the operator at a token, if it stands between two numbers and its result can be written exactly."""
        left, sign, right = map(self.word, (at - 1, at, at + 1))
        operations = _ON_REALS if "." in left + right else _ON_INTEGERS
        if not (_NUMBER.fullmatch(left) and _NUMBER.fullmatch(right) and sign in operations):
            return
        level, is_sum = LEVELS[sign], (self.word(at - 2), sign, operations) == ("+", "-", _ON_INTEGERS)
        if (
            (self.before(at - 1) < level or is_sum)
            and self.after(at + 1) <= level
            and _value(right) + (sign not in "/%")
        ):
            result = operations[sign](_value(left), _value(right))
            text = str(int(result)) if isinstance(result, bool) else str(result) + "L" * ("L" in left + right)
            if _NUMBER.fullmatch(text):
                yield at - 1, at + 2, _number(text)

    def _identities(self, at: int) -> Iterator[_Replacement]:
        """Drop a number that changes nothing, with its operator. Templates use `&&` and `||` only on truths."""
        word, left, right = self.word(at), self.before(at), self.after(at)
        for sign in (self.word(at - 1), self.word(at + 1)):
            is_neutral = _NEUTRAL.get(sign) == (str(int(bool(_value(word)))) if sign in ("&&", "||") else word)
            if is_neutral and sign == self.word(at - 1) and left == LEVELS[sign] >= right:
                yield at - 1, at + 1, []
            elif is_neutral and sign == self.word(at + 1) and sign not in "-/" and right > left and self.word(at + 2):
                yield at, at + 3, [self.tokens[at + 2]]
        if self.word(at + 1) == "?" and self.word(at - 1) == "(" and (end := self.partner.get(at - 1)):
            marks = [each for each in self.outermost(at, end) if LEVELS.get(self.word(each), UNARY) <= LEVELS["?"]]
            if len(marks) == 2:
                yield at, end, self.tokens[at + 2 : marks[1]] if _value(word) else self.tokens[marks[1] + 1 : end]


def _value(word: str) -> float:
    return float(word) if "." in word else int(word.rstrip("L"))


def _number(word: str) -> list[_Token]:
    return [_Token(word, "", True)]
