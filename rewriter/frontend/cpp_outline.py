"""Cuts a C++ unit into declarations and functions, as `toplevel` does for C.

The project's namespaces and `extern "C"` blocks are read as if they were not there. Classes and templates are only
searched for functions, so that their loops can be profiled. The standard library's namespaces are passed over.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from looppunch.rewriter.frontend.c23 import BLANK
from looppunch.rewriter.frontend.dialect import ANNOTATIONS, BUILTIN_TYPES, TAGS, TYPE_OPERATORS
from looppunch.rewriter.frontend.source import is_name
from looppunch.rewriter.frontend.stream import Stream, split_at
from looppunch.rewriter.frontend.toplevel import Definition, Outline, declared_names

_BEFORE_BODY = frozenset((")", "const", "override", "final", "try", "}", "&", BLANK))
_NOT_A_NAME = ANNOTATIONS | TYPE_OPERATORS | {"decltype", "requires"}


@dataclass
class CppOutline(Outline):
    foreign: dict[str, str] = field(default_factory=dict)  # what each name is that has no meaning in C
    heads: defaultdict[str, list[range]] = field(default_factory=lambda: defaultdict(list))  # of each project's name
    namespaces: dict[str, tuple[str, ...]] = field(default_factory=dict)  # around each project's name
    library_names: set[str] = field(default_factory=set)  # all that the standard library's namespaces mention
    has_operators: bool = False  # the project overloads one outside a class


def outline_cpp(stream: Stream) -> CppOutline:
    """Return the outline, and note in the stream which parameters are references that a callee may write."""
    reader = _Reader(stream)
    reader.read(range(len(stream.words)), (), "")
    result = reader.result
    result.typedefs -= result.foreign.keys() - reader.tags
    return result


class _Reader:
    def __init__(self, stream: Stream) -> None:
        self.stream, self.words, self.partner = stream, stream.words, stream.partner
        self.result, self.tags = CppOutline(typedefs=set(BUILTIN_TYPES)), set[str]()

    def read(self, tokens: range, namespace: tuple[str, ...], holder: str) -> None:
        """`holder` names the class whose body this is."""
        position = tokens.start
        while position < tokens.stop:
            position = self._item(range(position, tokens.stop), namespace, holder)

    def _item(self, rest: range, namespace: tuple[str, ...], holder: str) -> int:
        """Read the declaration or function that starts here, and return where the next one does."""
        words, start = self.words, rest.start
        position, head, parameters, is_template = start, list[str](), None, False
        while position < rest.stop and words[position] != ";":
            word, after = words[position], max(self.partner.get(position, 0), position) + 1
            inside = range(position + 1, after - 1)
            if word == "template" and words[position + 1] == "<":
                after, is_template = self._after_angles(position + 1), True
            elif word == "(" and parameters is None and head and head[-1] not in _NOT_A_NAME and "=" not in head[:-1]:
                parameters = position
            elif word == "{" and ("namespace" in head or head[-1:] in (['"C"'], ['"C++"'])):
                self._block(inside, namespace, head)
                return after
            elif word == "{" and parameters is not None and (head[-1] in _BEFORE_BODY or "->" in head):
                self._function(range(start, after), position, parameters, namespace, holder, is_template)
                return after
            elif word == "{" and not {"class", "struct", "union"}.isdisjoint(head) and not self.stream.is_system(start):
                self.read(inside, namespace, self._tag(head) or "a class")
            head.append(words[after - 1])
            position = after
        if not holder:
            self._declaration(range(start, position + 1), parameters, head, namespace, is_template)
        return position + 1

    def _after_angles(self, position: int) -> int:
        depth = 0
        while position < len(self.words) and self.words[position] not in (";", "}"):
            depth += {"<": 1, ">": -1, ">>": -2}.get(self.words[position], 0)
            position = max(self.partner.get(position, 0), position) + 1
            if depth <= 0:
                break
        return position

    @staticmethod
    def _tag(head: list[str]) -> str | None:
        first = next((n for n, word in enumerate(head) if word in TAGS or word == "class"), len(head))
        return next((w for w in head[first + 1 :] if is_name(w) and w not in _NOT_A_NAME | {"class", BLANK}), None)

    def _block(self, inside: range, namespace: tuple[str, ...], head: list[str]) -> None:
        if "namespace" not in head:
            self.read(inside, namespace, "")
        elif self.stream.is_system(inside.start - 1):
            self.result.library_names.update(self.words[inside.start : inside.stop])
        else:
            self.read(inside, (*namespace, *filter(is_name, head[head.index("namespace") + 1 :])), "")

    def _function(
        self, tokens: range, brace: int, parameters: int, namespace: tuple[str, ...], holder: str, is_template: bool
    ) -> None:
        head, name, problem = self.words[tokens.start : parameters], self._name_before(parameters), None
        if "operator" in head:
            name, problem = "operator" + "".join(head[head.index("operator") + 1 :]), "it is an operator"
            self.result.has_operators |= not holder and not self.stream.is_system(brace)
        elif holder or "::" in name:
            name, problem = f"{holder}::{name}".removeprefix("::"), "it is a member function"
        elif is_template:
            self._note_foreign(name, "a template", brace)
            problem = "it is a template"
        elif "constexpr" in self.stream.written[tokens.start : parameters]:
            problem = "it is constexpr"
        if not problem or problem.endswith("constexpr"):
            self._note(name, range(tokens.start, brace), parameters, namespace)
        self.result.functions.append(Definition(name, tokens, brace, problem, namespace))

    def _name_before(self, parameters: int) -> str:
        first = parameters - 1
        while self.words[first] == BLANK:
            first -= 1
        start = first - (self.words[first - 1] == "~")
        start -= 3 * (self.words[start - 2 : start] == [":", ":"])
        return "".join(self.words[start : first + 1])

    def _declaration(
        self, tokens: range, parameters: int | None, head: list[str], namespace: tuple[str, ...], is_template: bool
    ) -> None:
        result, tag = self.result, self._tag(head) if parameters is None else None
        if "operator" in head:
            result.has_operators |= not self.stream.is_system(tokens.start)
        elif is_template or (tag and "class" in head):
            name = tag or (self._name_before(parameters) if parameters else "")
            self._note_foreign(name, "a template" if is_template else "a class", tokens.start)
        elif head and "using" not in head:
            names = declared_names(self.stream, tokens, result)
            for name in names:
                self._note(name, tokens, parameters, namespace)
                if name not in result.declarations or not self.stream.is_system(tokens.start):
                    result.declarations[name] = tokens
            if tag and tag not in result.declarations:
                result.typedefs.add(tag)
                self.tags.add(tag)
                if "enum" in head:
                    result.declarations[tag] = range(0)

    def _note_foreign(self, name: str, what: str, position: int) -> None:
        if not self.stream.is_system(position):
            self.result.foreign[name] = what

    def _note(self, name: str, head: range, parameters: int | None, namespace: tuple[str, ...]) -> None:
        is_typedef = "typedef" in self.words[head.start : head.start + 3]
        if name in self.tags and name not in self.result.declarations and not is_typedef:
            self.result.typedefs.discard(name)  # as the function `stat` hides `struct stat`
        if self.stream.is_system(head.start):
            return
        if self.result.namespaces.setdefault(name, namespace) != namespace:
            self.result.foreign[name] = "declared in several namespaces"
        self.result.heads[name].append(head)
        if parameters in self.partner and parameters is not None:
            listed = split_at(self.words, self.partner, range(parameters + 1, self.partner[parameters]), ",")
            for number, words in enumerate(self.words[each.start : each.stop] for each in listed):
                if {"&", "&&"} & set(words) and ("const" not in words or "*" in words):
                    self.stream.references.setdefault(name, set()).add(number)
