"""A translation unit. Its functions and declarations are parsed when they are first needed."""

from contextlib import suppress
from functools import cached_property

from pycparser import c_ast

from looppunch.rewriter.errors import NotC, Unparsable
from looppunch.rewriter.frontend.c23 import respell
from looppunch.rewriter.frontend.cpp_meaning import hidden_meaning
from looppunch.rewriter.frontend.cpp_outline import CppOutline, outline_cpp
from looppunch.rewriter.frontend.cpp_spelling import respell_cpp
from looppunch.rewriter.frontend.cpp_tokens import foreign_token
from looppunch.rewriter.frontend.dialect import identifier
from looppunch.rewriter.frontend.scopes import Function, Scope
from looppunch.rewriter.frontend.stream import Stream
from looppunch.rewriter.frontend.symbols import UNKNOWN, Symbol, Type
from looppunch.rewriter.frontend.syntax import TOO_DEEP, parse
from looppunch.rewriter.frontend.toplevel import Definition, outline


class Program:
    """One translation unit."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.respelled = respell_cpp(respell(stream)) if stream.is_cpp else respell(stream)
        self.outline = outline_cpp(self.respelled) if stream.is_cpp else outline(self.respelled)
        self.definitions = {identifier(definition.name): definition for definition in self.outline.functions}
        self.c99 = stream.is_cpp or stream.number("__STDC_VERSION__", 0) >= 199901
        self.long_bits = 8 * stream.number("__SIZEOF_LONG__", 8)
        self.symbols: dict[str, Symbol] = {}
        declarations = self.outline.declarations.items()
        self._unread = {name if name.isascii() else identifier(name): tokens for name, tokens in declarations}
        self._signatures: dict[str, set[tuple[Type, ...]]] = {}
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

    def signatures(self, name: str) -> set[tuple[Type, ...]]:
        """Return the types of the parameters in each declaration that a C++ project has of a function."""
        if name in self._signatures:
            return self._signatures[name]
        found = set[tuple[Type, ...]]()
        for head in self.outline.heads.get(name, ()) if isinstance(self.outline, CppOutline) else ():
            try:
                syntax = parse(self.respelled, head, self.outline.typedefs, ending=";")
            except Unparsable:
                found.add((Type("struct", str(head)),))
                continue
            declared = next((node.type for node in syntax.nodes if node.name == name), None)
            found.add(Scope(self, syntax, {}).parameter_types(declared))
        return self._signatures.setdefault(name, found)

    @cached_property
    def project_words(self) -> frozenset[str]:
        return frozenset(word for at, word in enumerate(self.stream.words) if not self.stream.is_system(at))

    def _parse(self, definition: Definition) -> Function:
        cpp = self.outline if isinstance(self.outline, CppOutline) else None
        if definition.problem:
            raise NotC(definition.problem)
        if cpp and (found := foreign_token(self.respelled, cpp, definition)):
            raise NotC(f"it {found}")
        syntax = parse(self.respelled, definition.tokens, self.outline.typedefs)
        if len(syntax.nodes) != 1 or not isinstance(syntax.nodes[0], c_ast.FuncDef):
            raise Unparsable("pycparser does not read it as a function")
        function = Function(self, definition, syntax)
        if cpp and (found := hidden_meaning(function, cpp)):
            raise NotC(f"it {found}")
        return function

    def _declare(self, tokens: range, header: bool = False) -> None:
        with suppress(Unparsable):
            syntax = parse(self.respelled, tokens, self.outline.typedefs, ending=";" if header else "")
            scope = Scope(self, syntax, self.symbols)
            for node in syntax.nodes:
                scope.declare(node, "global")
