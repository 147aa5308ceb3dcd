"""What an expression reads, writes and calls, from its tokens alone.

Storage is known only by a *key*: a variable's name, or ".name" for that member of any struct. An array's elements and
what a pointer points to have the key of the array or pointer.
"""

from dataclasses import dataclass
from functools import cached_property

from looppunch.rewriter.frontend.dialect import ANNOTATIONS, MODIFIERS, TAGS, TYPE_WORDS
from looppunch.rewriter.frontend.source import CLOSERS, OPENERS, is_name, pair_brackets, word_set
from looppunch.rewriter.frontend.stream import split_at

Words = tuple[str, ...]
COMPARISONS = word_set("< <= > >= == !=")
_ASSIGNMENTS = word_set("= += -= *= /= %= &= |= ^= <<= >>= ++ --")
_KEYWORDS = TYPE_WORDS | MODIFIERS | TAGS | ANNOTATIONS | word_set("sizeof return goto break continue __builtin_expect")
_OPERATORS = COMPARISONS | word_set("+ - * / % & | ^ << >> ?")


@dataclass(frozen=True)
class Write:
    key: str
    operator: str
    value: "Expression"
    is_indirect: bool  # it is of an element, or through a pointer


@dataclass(frozen=True)
class Call:
    key: str
    arguments: list["Expression"]


class Expression:
    def __init__(self, words: Words) -> None:
        self.words = words

    @cached_property
    def reads(self) -> frozenset[str]:
        """The keys that it names, those of the functions that it calls among them."""
        return frozenset(self._keys.values())

    @cached_property
    def calls(self) -> list[Call]:
        found = []
        for at, key in self._keys.items():
            opener = self._after_subscripts(at)
            opener += (
                self.words[opener : opener + 2] == (")", "(") and "*" in self.words[:at] and self.words[at - 1] != "("
            )
            if self.words[opener : opener + 1] == ("(",) and opener in self._partner:
                found.append(Call(key, self._split(range(opener + 1, self._partner[opener]), ",")))
        return found

    @cached_property
    def writes(self) -> list[Write]:
        found = []
        for at, word in enumerate(self.words):
            if word in _ASSIGNMENTS:
                is_prefix = (
                    word in ("++", "--")
                    and at - 1 not in self._keys
                    and self.words[at - 1 : at] not in ((")",), ("]",))
                )
                value = self._part(at + 1, at + 1 if word in ("++", "--") else self._operand_end(at + 1))
                target = self._part(at + 1, self._operand_end(at + 1)) if is_prefix else self._part(0, at)
                if key := target.key if is_prefix else target.declared:
                    found.append(Write(key, word, value, target.words[-1] == "]" or target.words[0] in ("*", "(")))
        return found

    @cached_property
    def declared(self) -> str:
        """The last key outside subscripts and lists of parameters: what a declarator or an lvalue names."""
        at = len(self.words) - 1
        while at >= 0 and at not in self._keys:
            opener = self._partner.get(at, at)
            is_list = opener > 0 and self.words[at] == ")" and self.words[opener - 1] == ")"
            at = (opener if self.words[at] == "]" or is_list else at) - 1
        return self._keys.get(at, "")

    @cached_property
    def key(self) -> str:
        """The key of the variable, member or call that it starts with."""
        at = min(self._keys, default=-1)
        while self.words[(after := self._after_subscripts(at)) : after + 1] in ((".",), ("->",)):
            at = after + 1
        return self._keys.get(at, "")

    @cached_property
    def is_constant(self) -> bool:
        return all(key.isupper() for key in self.reads) and not self.calls

    @cached_property
    def terms(self) -> list["Expression"]:
        """The operands of its `&&`, `||` and `?:`, without the negations, casts and assignments around them."""
        words, everything = self.words, range(len(self.words))
        for separator in (",", "?", ":", "||", "&&"):
            if separator in words and len(parts := self._split(everything, separator)) > 1:
                return [term for part in parts for term in part.terms]
        if "=" in words and len(parts := self._split(everything, "=")) > 1:
            return parts[-1].terms
        if words[:1] in (("!",), ("__builtin_expect",), ("__extension__",)):
            return self._part(1, len(words)).terms
        if close := words[:1] == ("(",) and self._partner.get(0):
            if close == len(words) - 1:
                return self._part(1, close).terms
            if words[close + 1] == "(" or close + 1 in self._keys:
                return self._part(close + 1, len(words)).terms if words[1] != "*" else [self]
        return [self]

    @cached_property
    def subject(self) -> "Expression | None":
        """The one variable, member, element or call that a term is, or that it compares with a constant."""
        for operator in COMPARISONS.intersection(self.words):
            if len(sides := self._split(range(len(self.words)), operator)) > 1:
                terms = [term for side in sides if not side.is_constant for term in side.terms]
                return terms[0].subject if len(terms) == 1 else None
        is_compound = any(len(self._split(range(1, len(self.words)), each)) > 1 for each in _OPERATORS & {*self.words})
        return None if is_compound or not self.key else self

    @property
    def last_condition(self) -> Words:
        """For an expression that is cut off after a `&&`, `||`, `?` or `:`, the condition that decides what follows."""
        end = len(self.words) - 1
        if self.words[end] == ":" and "?" in self.words:
            end -= self.words[::-1].index("?")
        unclosed = (at + 1 for at in range(end) if self.words[at] in OPENERS and at not in self._partner)
        return self.words[max(unclosed, default=0) : end]

    @cached_property
    def _partner(self) -> dict[int, int]:
        return pair_brackets(list(self.words), OPENERS, CLOSERS)

    @cached_property
    def _keys(self) -> dict[int, str]:
        names = ((at, word) for at, word in enumerate(self.words) if word not in _KEYWORDS and is_name(word))
        return {at: "." + word if at and self.words[at - 1] in (".", "->") else word for at, word in names}

    def _part(self, start: int, stop: int) -> "Expression":
        return Expression(self.words[start:stop])

    def _split(self, inside: range, separator: str) -> list["Expression"]:
        return [
            self._part(each.start, each.stop) for each in split_at(list(self.words), self._partner, inside, separator)
        ]

    def _after_subscripts(self, at: int) -> int:
        while self.words[at + 1 : at + 2] == ("[",) and at + 1 in self._partner:
            at = self._partner[at + 1]
        return at + 1

    def _operand_end(self, at: int) -> int:
        while at < len(self.words) and self.words[at] != "," and self.words[at] not in CLOSERS:
            at = max(self._partner.get(at, at), at) + 1
        return at
