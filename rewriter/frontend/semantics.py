"""A translation unit. Its functions and declarations are parsed when they are first needed."""

import re
from contextlib import suppress
from itertools import islice, takewhile

from pycparser import c_ast

from looppunch.rewriter.errors import Unparsable
from looppunch.rewriter.frontend.c23 import respell
from looppunch.rewriter.frontend.dialect import identifier
from looppunch.rewriter.frontend.scopes import Function, Scope
from looppunch.rewriter.frontend.stream import Stream
from looppunch.rewriter.frontend.symbols import UNKNOWN, Symbol, Type
from looppunch.rewriter.frontend.syntax import TOO_DEEP, parse
from looppunch.rewriter.frontend.toplevel import Definition, Outline, outline

_RENAMING = frozenset(("alias", "__alias__", "weakref", "__weakref__", "asm", "__asm", "__asm__"))


def _aliased_names(stream: Stream) -> set[str]:
    """Return every word of the declarations, assembly and pragmas that may give one symbol two names."""
    words, pragmas = stream.words, (text for texts in stream.pragmas.values() for text in texts)
    texts = [text for text in pragmas if re.search(r"weak|redefine_extname", text)]
    for at in [at for at, word in enumerate(words) if word in _RENAMING]:
        if not stream.is_system(at) and any(word.startswith('"') for word in words[at + 2 : at + 4]):
            first = next((each for each in range(at, 0, -1) if words[each] in (";", "{")), 0)
            texts += takewhile(";".__ne__, islice(words, first + 1, None))
    return set(re.findall(r"\w+", " ".join(texts)))


class Program:
    """One translation unit. One in C++ comes with its outline, and only that is used."""

    def __init__(self, stream: Stream, given: Outline | None = None) -> None:
        self.stream = stream
        self.respelled = stream if given else respell(stream)
        self.outline = given or outline(self.respelled)
        self.definitions = {identifier(definition.name): definition for definition in self.outline.functions}
        self.aliased = set() if given else _aliased_names(stream)
        self.c99 = stream.number("__STDC_VERSION__", 0) >= 199901
        self.long_bits = 8 * stream.number("__SIZEOF_LONG__", 8)
        self.symbols: dict[str, Symbol] = {}
        declarations = self.outline.declarations.items()
        self._unread = {name if name.isascii() else identifier(name): tokens for name, tokens in declarations}
        self._read: set[range] = set()
        self._functions: dict[Definition, Function | Unparsable] = {}

    def lookup(self, name: str) -> Symbol | None:
        tokens = self._unread.pop(name, None)
        if tokens and tokens not in self._read:
            self._read.add(tokens)
            self._declare(tokens)
        if name not in self.symbols and name in self.definitions:
            definition = self.definitions[name]
            self._declare(range(definition.tokens.start, definition.brace), header=True)
            self.symbols.setdefault(name, Symbol(name, Type("function", target=UNKNOWN), "function"))
        return self.symbols.get(name)

    def function(self, name: str) -> "Function | None":
        """Return a function of the unit, or None if it is defined elsewhere or cannot be parsed."""
        parsed = self.parsed(self.definitions[name]) if name in self.definitions else None
        return parsed if isinstance(parsed, Function) else None

    def parsed(self, definition: Definition) -> "Function | Unparsable":
        """Return the parsed function, or the reason why it cannot be parsed."""
        if definition not in self._functions:
            try:
                self._functions[definition] = self._parse(definition)
            except (Unparsable, RecursionError) as error:
                self._functions[definition] = error if isinstance(error, Unparsable) else Unparsable(TOO_DEEP)
        return self._functions[definition]

    def _parse(self, definition: Definition) -> Function:
        syntax = parse(self.respelled, definition.tokens, self.outline.typedefs)
        if len(syntax.nodes) != 1 or not isinstance(syntax.nodes[0], c_ast.FuncDef):
            raise Unparsable("pycparser does not read it as a function")
        return Function(self, definition, syntax)

    def _declare(self, tokens: range, header: bool = False) -> None:
        with suppress(Unparsable):
            syntax = parse(self.respelled, tokens, self.outline.typedefs, ending=";" if header else "")
            scope = Scope(self, syntax, self.symbols)
            for node in syntax.nodes:
                scope.declare(node, "global")
