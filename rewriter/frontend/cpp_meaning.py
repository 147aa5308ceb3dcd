"""Shows that a parsed function of a C++ unit means what it would in C: that it hides no call and no alias."""

from collections.abc import Iterator

from pycparser import c_ast

from looppunch.rewriter.frontend.cpp_outline import CppOutline
from looppunch.rewriter.frontend.dialect import VALUE_FUNCTIONS
from looppunch.rewriter.frontend.scopes import Function
from looppunch.rewriter.frontend.symbols import Type
from looppunch.rewriter.frontend.tree import Node, arguments, children, is_binary, is_unary, walk

_OPERATORS = (c_ast.BinaryOp, c_ast.UnaryOp, c_ast.Assignment, c_ast.ArrayRef)


def hidden_meaning(function: Function, outline: CppOutline) -> str | None:
    """Return what may mean more than it would in C, to follow "it" in a message."""
    return next(_findings(function, outline), None)


def _findings(function: Function, outline: CppOutline) -> Iterator[str]:
    for node, symbol in function.symbols.items():
        is_builtin = symbol.name.startswith(("__", "_mm")) or symbol.name in VALUE_FUNCTIONS
        if symbol.declaration is None and not is_builtin:
            yield f"uses `{symbol.name}`, whose declaration is not C"
        if name := _class_in(function, symbol.type):
            yield f"uses `{symbol.name}`, whose type `{name}` may have a constructor or an operator"
        if (
            isinstance(node, c_ast.ID)
            and symbol.storage == "function"
            and len(function.program.signatures(symbol.name)) > 1
        ):
            yield f"calls `{symbol.name}`, which is overloaded"
    for node in walk(function.node.body):
        if name := _class_in(function, function.type_of(node)):
            yield f"uses the type `{name}`, which may have a constructor or an operator"
        if isinstance(node, _OPERATORS) and _may_be_overloaded(function, outline, node):
            yield f"applies `{getattr(node, 'op', '[]').removeprefix('p')}` to a type for which that may be overloaded"
        if isinstance(node, c_ast.FuncCall) and _may_call_library(function, outline, node):
            yield f"calls `{node.name.name}`, which could be the standard library's"


def _class_in(function: Function, kind: Type) -> str | None:
    """Return the name of a type that is no C struct, if a value of this type is or holds one."""
    while kind.kind in ("array", "function") and kind.target:
        kind = kind.target
    if kind.kind != "struct":
        return None
    tag, members = function.program.lookup(kind.name), function.members(kind).values()
    if not tag or not members or any(member.kind == "function" for member in members):
        return kind.name.removeprefix("struct ")
    if any(isinstance(getattr(each, "type", None), c_ast.FuncDecl) for each in getattr(tag.declaration, "decls", ())):
        return kind.name.removeprefix("struct ")
    return next(filter(None, (_class_in(function, member) for member in members)), None)


def _may_be_overloaded(function: Function, outline: CppOutline, node: Node) -> bool:
    """A struct has no operator of its own but `=` and `&`. Types that are not known include enums."""
    kinds = {function.type_of(operand).kind for operand in children(node)}
    if is_binary(node, "=") or is_unary(node, "sizeof"):
        return False
    return ("struct" in kinds and not is_unary(node, "&")) or (
        outline.has_operators and bool(kinds & {"struct", "unknown"})
    )


def _may_call_library(function: Function, outline: CppOutline, call: Node) -> bool:
    """Whether a library template may fit the arguments better than the project's own function of that name."""
    name = getattr(call.name, "name", None)
    if not isinstance(call.name, c_ast.ID) or name not in outline.heads or name not in outline.library_names:
        return False
    given = tuple(function.type_of(each).decayed for each in arguments(call))
    return given not in function.program.signatures(name) and "using" in function.program.project_words
