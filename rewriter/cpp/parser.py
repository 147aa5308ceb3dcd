"""Reads a preprocessed C++ unit with libclang, and makes trees of its functions.

clang gets the tokens that the project's own compiler gave, so it sees the build's macros and headers, and each of its
offsets is a position in the stream. It rejects a little of gcc's headers; what it cannot read in a function is noted.
"""

from bisect import bisect_left
from functools import lru_cache, partial
from itertools import accumulate
from typing import Any

from clang import cindex

from looppunch.rewriter.cpp.effects import key_of
from looppunch.rewriter.cpp.tree import THIS, Callee, Node, Variable, walk
from looppunch.rewriter.errors import Unparsable
from looppunch.rewriter.frontend.source import is_name, word_set
from looppunch.rewriter.frontend.stream import Stream, split_at
from looppunch.rewriter.frontend.symbols import UNKNOWN, Type

Cursor = Any

_STANDARDS = {199711: "98", 201103: "11", 201402: "14", 201703: "17", 202002: "20", 202302: "23"}
_KINDS = {
    **{f"{word.upper()}_STMT": word for word in word_set("for while do if switch break continue return goto label")},
    **dict.fromkeys(word_set("CSTYLE_CAST_EXPR CXX_STATIC_CAST_EXPR CXX_FUNCTIONAL_CAST_EXPR"), "cast"),
    **dict.fromkeys(word_set("CXX_REINTERPRET_CAST_EXPR CXX_CONST_CAST_EXPR"), "cast"),
    **dict.fromkeys(word_set("CXX_UNARY_EXPR SIZE_OF_PACK_EXPR CXX_BOOL_LITERAL_EXPR GNU_NULL_EXPR"), "constant"),
    **{f"{word}_LITERAL": "constant" for word in word_set("INTEGER FLOATING CHARACTER STRING")},
    **dict.fromkeys(word_set("BINARY_OPERATOR COMPOUND_ASSIGNMENT_OPERATOR UNARY_OPERATOR"), "operator"),
    **dict.fromkeys(word_set("ARRAY_SUBSCRIPT_EXPR CONDITIONAL_OPERATOR"), "operator"),
    **dict.fromkeys(word_set("VAR_DECL PARM_DECL"), "variable"),
    **dict.fromkeys(word_set("CASE_STMT DEFAULT_STMT"), "case"),
    "CXX_NULL_PTR_LITERAL_EXPR": "constant",
    "INDIRECT_GOTO_STMT": "goto",
    "CXX_FOR_RANGE_STMT": "range",
    "CXX_THROW_EXPR": "throw",
    "COMPOUND_STMT": "block",
    "NULL_STMT": "block",
    "DECL_STMT": "declaration",
    "INIT_LIST_EXPR": "list",
    "LAMBDA_EXPR": "lambda",
}
_FUNCTIONS = word_set("FUNCTION_DECL CXX_METHOD CONSTRUCTOR DESTRUCTOR CONVERSION_FUNCTION FUNCTION_TEMPLATE")
_INTEGERS = word_set("CHAR_S CHAR_U SCHAR UCHAR SHORT USHORT INT UINT LONG ULONG LONGLONG ULONGLONG")
_SCALARS = word_set("BOOL ENUM WCHAR CHAR16 CHAR32 INT128 UINT128 NULLPTR VOID VECTOR EXTVECTOR COMPLEX MEMBERPOINTER")
_VALUES = ("int", "float", "scalar", "pointer")
_ALTERNATIVES = {"and": "&&", "or": "||", "not": "!", "not_eq": "!=", "compl": "~", "bitand": "&", "bitor": "|"}
_ALTERNATIVES |= {"xor": "^", "and_eq": "&=", "or_eq": "|=", "xor_eq": "^="}


class Parser:
    def __init__(self, stream: Stream) -> None:
        self.stream, self.words = stream, [_ALTERNATIVES.get(word, word) for word in stream.words]
        pieces = [word + ("" if at + 1 in stream.glued else "\n") for at, word in enumerate(self.words)]
        self.offsets = [0, *accumulate(map(len, pieces))]
        version = stream.number("__cplusplus", 0)
        standard = next((name for year, name in _STANDARDS.items() if version <= year), "26")
        flags = [f"-std={'c' if '__STRICT_ANSI__' in stream.macros else 'gnu'}++{standard}", "-undef"]
        flags += ["-nostdinc", "-Wno-everything", "-ferror-limit=0", "-fno-spell-checking", "-fsized-deallocation"]
        flags += ["-m32"] * (stream.number("__SIZEOF_LONG__", 8) == 4)
        flags += ["-funsigned-char" if "__CHAR_UNSIGNED__" in stream.macros else "-fsigned-char"]
        try:
            self.unit = cindex.Index.create().parse(
                "unit.cpp", flags, [("unit.cpp", "".join(pieces).encode("latin-1"))]
            )
        except cindex.TranslationUnitLoadError:
            raise Unparsable("libclang fails on its unit") from None
        self.errors = {self._position(each.location): each.spelling for each in self.unit.diagnostics}
        self.lost: dict[int, str] = {}  # why each token of the trees made so far is in no node
        self._trees: dict[Cursor, Node] = {}
        self._declarations: dict[str, list[Cursor]] = {}

    def function_at(self, position: int) -> Node | None:
        """Return the tree of the function, or of the initialiser, that holds a statement."""
        cursor = self._cursor_at(position)
        if cursor and not cursor.kind.is_declaration():
            cursor = cursor.semantic_parent
        while cursor and cursor.kind.name == "VAR_DECL" and cursor.semantic_parent.kind.name in _FUNCTIONS:
            cursor = cursor.semantic_parent
        # libclang may answer with one instance of a template, but an edit must be right for them all.
        while cursor and (template := _template_of(cursor)) and position in self._span(template):
            cursor = template
        return self._tree(cursor) if cursor and not cursor.kind.is_translation_unit() else None

    def calls_of(self, function: Node) -> list[Node] | None:
        """Return the project's calls of every function with this one's name; None if they need not spell that."""
        if not is_name(name := function.op):
            return None
        found = (at for at, word in enumerate(self.words) if word == name and not self.stream.is_system(at))
        functions = dict.fromkeys(map(self.function_at, found))
        return [node for node in walk(*functions) if node.kind == "call" and node.op == name]

    def _cursor_at(self, position: int) -> Cursor | None:
        place = cindex.SourceLocation.from_offset(self.unit, self.unit.get_file("unit.cpp"), self.offsets[position])
        return cindex.Cursor.from_location(self.unit, place)

    def _takes_value(self, name: str, number: int) -> bool:
        """Whether all that the unit declares under a name, and a template's call may so mean, copies an argument."""
        if name not in self._declarations:
            cursors = (self._cursor_at(at) for at, word in enumerate(self.words) if word == name and is_name(name))
            found = (each for each in cursors if each and each.kind.is_declaration() and each.spelling == name)
            self._declarations[name] = [each for each in found if _may_be_called(each)]
        return bool(self._declarations[name]) and all(_copies(each, number) for each in self._declarations[name])

    def _tree(self, function: Cursor) -> Node:
        if function not in self._trees:
            is_named = function.kind.name in _FUNCTIONS - {"CONSTRUCTOR"} and function.spelling.isidentifier()
            is_named &= function.spelling != function.semantic_parent.spelling
            name = function.spelling if is_named else ""
            self._trees[function] = Node("function", self._span(function), self._children(function), op=name)
        return self._trees[function]

    def _definition(self, function: Cursor) -> Node | None:
        found = None if function.is_virtual_method() else function.get_definition()
        return self._tree(found) if found else None

    def _position(self, location: Any) -> int:
        return bisect_left(self.offsets, location.offset)

    def _span(self, cursor: Cursor) -> range:
        extent = cursor.extent
        return range(self._position(extent.start), self._position(extent.end))

    def _children(self, cursor: Cursor) -> list[Node]:
        return list(map(self._node, _parts(cursor)))

    def _node(self, cursor: Cursor) -> Node:
        name, span, own = cursor.kind.name, self._span(cursor), _type(cursor.type)
        kind, parts = _KINDS.get(name, "other"), _parts(cursor)
        is_implicit = name == "UNEXPOSED_EXPR" and len(parts) == 1 and self._span(parts[0]) == span
        if name == "PAREN_EXPR" or (is_implicit and own != UNKNOWN):
            node = self._node(parts[-1])
            is_read = node.type.kind not in ("struct", "array") or cursor.type.get_canonical().is_const_qualified()
            node.converted = own if is_implicit and is_read else node.converted
            return node
        if name == "UNEXPOSED_EXPR" and own.name == "bool" and not is_implicit:  # as `a != b`, read as `!(a == b)`
            calls = (each for each in cursor.walk_preorder() if each.spelling in ("operator==", "operator<=>"))
            if call := next((c for c in calls if c.kind.name == "CALL_EXPR" and self._span(c) == span), None):
                return self._call(call, span, own, _parts(call))
        if name == "UNEXPOSED_STMT" and len(parts) == 1 and self.stream.starts_attribute(span.start):
            return self._node(parts[0])
        if name == "CALL_EXPR":
            return self._call(cursor, span, own, parts)
        if name == "CXX_THIS_EXPR":
            return Node("name", span, type=own, variable=THIS, converted=own)
        if name in ("DECL_REF_EXPR", "MEMBER_REF_EXPR"):
            return self._name(cursor, span, own, parts)
        if kind == "constant" or not span:  # a default argument has no span
            return Node("constant", span, type=own, op=self.words[span.start] if len(span) == 1 else "")
        if kind == "operator":
            return Node(kind, span, list(map(self._node, parts)), own, self._operator(span, parts))
        if kind == "lambda":  # a capture by name is no use of its variable, but one with an initialiser is
            parts = [part for part in parts if len(self._span(part)) > 1 or self._is_initialiser(part)]
        if kind == "variable":  # what stands before its name, as in a `decltype`, is not evaluated
            parts = [part for part in parts if self._span(part).stop > self._position(cursor.location)]
        children = list(map(self._node, parts))
        if kind == "range":
            children[0].children = []  # the variable is set from names that the compiler made up
            header = range(span.start + 2, self.stream.partner[span.start + 1])
            for first in split_at(self.words, self.stream.partner, header, ";")[:-1]:
                self.lost |= dict.fromkeys(first, "libclang does not show the first clause of a range-based `for`")
        if kind in ("if", "switch"):
            children = self._with_one_test(span, children)
        node = Node("return" if self.words[span.start] == "co_return" else kind, span, children, own)
        if kind == "list" and own.kind == "struct" and not cursor.type.is_pod():  # it may have a destructor
            node.callee = Callee("", "", False, lambda: None)
        node.variable = self._variable(cursor) if kind == "variable" else None
        if kind == "block":
            self._note_lost(span, list(map(self._span, parts)))
        return node

    def _with_one_test(self, span: range, parts: list[Node]) -> list[Node]:
        """Make one node of a header that declares something, as that of `if (int d = f(); d > 0)` does."""
        opener = self.words.index("{" if "consteval" in self.words[span.start : span.start + 3] else "(", span.start)
        header = range(opener + 1, self.stream.partner[opener])
        tests = [part for part in parts if part.span.start in header]
        return [Node("list", header, tests), *parts[len(tests) :]] if len(tests) > 1 else parts

    def _is_initialiser(self, cursor: Cursor) -> bool:
        return self.words[self._span(cursor).start - 1] in ("=", "(", "{")

    def _note_lost(self, block: range, statements: list[range]) -> None:
        """clang drops a statement without a word, if it uses a declaration that had an error."""
        stops = [block.start + 1, *(each.stop for each in statements)]
        for start, stop in zip(stops, [*(each.start for each in statements), block.stop - 1], strict=True):
            lost = (at for at in range(start, stop) if self.words[at] != ";")
            self.lost |= dict.fromkeys(lost, "it uses a declaration that has an error")

    def _operator(self, span: range, operands: list[Cursor]) -> str:
        first = self._span(operands[0])
        if first.start > span.start:
            return "u" + self.words[span.start]
        word = self.words[first.stop]
        return "p" + word if word in ("++", "--") else word

    def _variable(self, declaration: Cursor) -> Variable:
        name, kind = declaration.kind.name, declaration.type.get_canonical()
        is_variable, is_plain = name in ("VAR_DECL", "PARM_DECL"), "REFERENCE" not in kind.kind.name
        is_plain &= not kind.is_volatile_qualified()
        is_local = is_variable and not cindex.conf.lib.clang_Cursor_hasVarDeclGlobalStorage(declaration)
        is_constant = name in ("ENUM_CONSTANT_DECL", "TEMPLATE_NON_TYPE_PARAMETER") or name in _FUNCTIONS
        is_constant |= is_variable and is_plain and kind.is_const_qualified() and _type(kind).kind != "struct"
        at = self._position(declaration.canonical.location)
        return Variable(declaration.spelling, at, is_local and is_plain, is_constant)

    def _name(self, cursor: Cursor, span: range, own: Type, parts: list[Cursor]) -> Node:
        found = cursor.referenced
        is_known = found is not None and found.kind.is_declaration()
        if cursor.kind.name == "DECL_REF_EXPR" or (is_known and found.kind.name == "VAR_DECL"):
            text = "".join(self.words[span.start : span.stop])
            return Node("name", span, type=own, variable=self._variable(found) if is_known else Variable(text))
        holder = self._node(parts[0]) if parts else Node("name", span[:0], type=Type("pointer"), variable=THIS)
        is_arrow = not parts or "->" in self.words[holder.span.stop : span.stop] or holder.type.kind == "pointer"
        if is_arrow and holder.type.kind == "unknown":
            holder, is_arrow = Node("operator", holder.span, [holder], op="u*"), False
        elif not is_arrow and holder.is_operator("u*") and holder.children[0].type.kind == "pointer":
            holder, is_arrow = holder.children[0], True
        name = found.spelling if is_known else self.words[span[-1]]
        op, field = ("->" if is_arrow else "."), is_known and found.kind.name == "FIELD_DECL"
        if field and found.semantic_parent.kind.name == "UNION_DECL":
            return Node("member", span, [holder], Type("scalar"), op)  # its members are one place, and no plain number
        if field and "REFERENCE" in found.type.get_canonical().kind.name:  # like a pointer, it may name anything
            pointer = Type("pointer", target=own)
            return Node("operator", span, [Node("member", span, [holder], pointer, op + name)], own, "u*")
        return Node("member", span, [holder], Type("scalar") if field and found.is_bitfield() else own, op + name)

    def _call(self, cursor: Cursor, span: range, own: Type, parts: list[Cursor]) -> Node:
        found, arguments = cursor.referenced, [each for each in cursor.get_arguments() if self._span(each)]
        callee, kind = None, found.kind.name if found else ""
        if kind in _FUNCTIONS:
            is_library = self.stream.is_system(self._position(found.canonical.location))
            is_library |= found.spelling.startswith("__builtin")
            is_library |= bool(found.is_default_method() and found.semantic_parent.type.is_pod())
            name = "" if kind == "CONSTRUCTOR" else found.spelling
            callee = Callee(name, found.semantic_parent.spelling, is_library, partial(self._definition, found))
        first = self._span(arguments[0]) if arguments and kind != "CONSTRUCTOR" else range(0)
        if first and callee and callee.name == "operator->" and first.start == span.start:
            return Node("operator", span, [self._node(arguments[0])], own, "u*", callee=callee)
        is_prefix = first == span[1:] and not is_name(self.words[span.start])
        if first and (is_prefix or (first.start == span.start and first.stop < span.stop)):
            op = self._operator(span, arguments)
            return Node(
                "operator",
                span,
                list(map(self._node, arguments[: 1 if op[0] == "p" else None])),
                own,
                op,
                callee=callee,
            )
        children, name = list(map(self._node, arguments)), callee.name if callee else ""
        if parts and kind != "CONSTRUCTOR" and self._span(parts[0]).start == span.start and parts[0] not in arguments:
            called = self._node(parts[0])
            name = name or (called.variable.name.rpartition(":")[2] if called.variable else called.op.lstrip(".->"))
            if called.variable and called.variable.name == "std::advance" and not callee:
                callee = Callee(name, "std", True, lambda: None)
            is_variable = called.variable and called.variable.position >= 0 and not called.variable.is_constant
            for number, child in enumerate(children if own == UNKNOWN and not is_variable else ()):
                if child.type.kind in _VALUES and key_of(child) and self._takes_value(name.partition("<")[0], number):
                    child.converted = child.type
            if called.kind == "member" and kind != "FIELD_DECL":
                children[:0] = called.children
            elif not callee and (not called.variable or called.variable.position >= 0):
                children.insert(0, called)
        return Node("call", span, children, own, name, callee=callee)


def _may_be_called(declaration: Cursor) -> bool:
    """Whether a call that names no local variable may mean a declaration."""
    kind = declaration.kind.name
    if kind in ("VAR_DECL", "FIELD_DECL"):
        return declaration.semantic_parent.kind.name not in _FUNCTIONS and not _type(declaration.type).is_number
    return kind not in ("PARM_DECL", "USING_DECLARATION")


def _copies(declaration: Cursor, number: int) -> bool:
    """Whether a declaration is a function that takes a number or a pointer by value, as this argument."""
    parameters = [each.type.get_canonical() for each in declaration.get_children() if each.kind.name == "PARM_DECL"]
    taken = parameters[: number + 1][-1:]  # the last may be a pack
    is_copied = all("REFERENCE" not in each.kind.name and _type(each).kind in (*_VALUES, "array") for each in taken)
    return declaration.kind.name in _FUNCTIONS and is_copied


def _template_of(function: Cursor) -> Cursor | None:
    """Return the definition that a function is an instance or a specialisation of."""
    template = function.specialized_template
    while template and (definition := template.get_definition()) is None:  # as for a member template's instance
        template = template.specialized_template
    return definition if template and definition != function else None


def _parts(cursor: Cursor) -> list[Cursor]:
    """Return a cursor's statements, expressions and variables. Structured bindings are unexposed declarations."""
    declarations = ("VAR_DECL", "PARM_DECL", "UNEXPOSED_DECL")
    children = cursor.get_children()
    return [c for c in children if (kind := c.kind).is_expression() or kind.is_statement() or kind.name in declarations]


def _type(given: Any) -> Type:
    """A scalar that is no plain number, such as a `bool` or an enum, has the kind "scalar"."""
    canonical = given.get_canonical()
    kind, volatile = canonical.kind.name, canonical.is_volatile_qualified()
    if "REFERENCE" in kind:
        return _type(canonical.get_pointee())
    if kind == "DEPENDENT" or kind == "INVALID":
        return UNKNOWN
    name = canonical.spelling.removeprefix("const ").removeprefix("volatile ").replace("unsigned int", "unsigned")
    if kind in _INTEGERS:
        return Type("int", name, 8 * canonical.get_size(), not kind.startswith(("U", "CHAR_U")), volatile=volatile)
    if kind in ("FLOAT", "DOUBLE", "LONGDOUBLE"):
        return Type("float", name, 8 * canonical.get_size(), volatile=volatile)
    if kind == "POINTER":
        return Type("pointer", target=_type(canonical.get_pointee()), volatile=volatile)
    if "ARRAY" in kind:
        return Type("array", target=_type(canonical.get_array_element_type()))
    is_scalar = kind in _SCALARS or kind.startswith("FUNCTION")
    return Type("scalar" if is_scalar else "struct" if kind == "RECORD" else "unknown", name, volatile=volatile)


parser_of = lru_cache(maxsize=1)(lambda program: Parser(program.stream))
