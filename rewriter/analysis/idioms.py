"""Small patterns in the syntax tree that several repairs look for."""

from copy import deepcopy

from pycparser import c_ast, c_generator

from looppunch.rewriter.analysis import callees
from looppunch.rewriter.analysis.advances import always_evaluated
from looppunch.rewriter.analysis.effects import is_pure, path
from looppunch.rewriter.analysis.site import Excerpt, Site
from looppunch.rewriter.frontend.dialect import INFERRED_TYPE, TYPEOF, UNKNOWN_TYPE
from looppunch.rewriter.frontend.scopes import Function
from looppunch.rewriter.frontend.symbols import Symbol, Type
from looppunch.rewriter.frontend.tree import (
    INCREMENTS,
    LOOPS,
    Node,
    find_all,
    is_binary,
    uncast,
    walk,
)

Addends = list[tuple[int, Node | None]]
_CONTROL = (*LOOPS, c_ast.If, c_ast.Switch)
_STAND_INS = (TYPEOF, UNKNOWN_TYPE, INFERRED_TYPE)


def addends(function: Function, node: Node) -> Addends | None:
    """Return the terms that an assignment adds to its target, with their signs (a term of None is 1); or None."""
    if isinstance(node, c_ast.UnaryOp):
        return [(INCREMENTS[node.op], None)]
    if node.op in ("+=", "-="):
        return [(1 if node.op == "+=" else -1, node.rvalue)]
    own = own_term(function, node)
    return None if own is None else [term for term in _terms(node.rvalue, 1) if term[1] is not own]


def own_term(function: Function, node: Node) -> Node | None:
    """Return the second `s` of `s = s + x`."""
    if not is_binary(node, "=") or not is_binary(node.rvalue, "+", "-") or not is_pure(function, node.lvalue):
        return None
    added = (term for sign, term in _terms(node.rvalue, 1) if sign > 0)
    return next((term for term in added if path(function, term) == path(function, node.lvalue)), None)


def _terms(node: Node, sign: int) -> Addends:
    if is_binary(node, "+", "-"):
        return [*_terms(node.left, sign), (sign if node.op == "+" else -sign, node.right)]
    return [(sign, node)]


def packs_bytes(function: Function, value: Node, depth: int = 0) -> bool:
    """Whether a value is put together from channels of eight bits, as in `r << 16 | g << 8 | b`."""
    value = uncast(value)
    if isinstance(value, c_ast.FuncCall) and not depth and (callee := callees.definition_of(function, value)):
        return any(packs_bytes(callee, node.expr, 1) for node in find_all(callee.node.body, c_ast.Return))
    shifts = {function.constant(node.right) for node in walk(value) if is_binary(node, "<<")}
    return is_binary(value, "|") and {8, 16} <= shifts <= {0, 8, 16, 24}


def number_members(function: Function, kind: Type) -> list[tuple[str, ...]] | None:
    """Return the members that lead to each number in a type; None unless it is a number, or a struct of only those."""
    if kind.is_number:
        return None if kind.volatile else [()]
    tag = function.program.lookup(kind.name) if kind.kind == "struct" and not kind.volatile else None
    if not tag or tag.overlapping or not tag.members or tag.declaration is None:
        return None
    if any(is_const(function, member.type) for member in tag.declaration.decls if isinstance(member, c_ast.Decl)):
        return None
    inner = {name: number_members(function, each) for name, each in tag.members.items()}
    return [(name, *way) for name, ways in inner.items() for way in ways or ()] if all(inner.values()) else None


def declaration(function: Function, declared: Node, name: str) -> str | None:
    """Return C that declares `name` with a type from the tree, less its `const`; None if the type cannot be named."""
    local = {node.name for node in function.symbols if isinstance(node, c_ast.Typedef)}
    for part in walk(declared):
        if getattr(part, "decls", None) or getattr(part, "values", None) or isinstance(part, c_ast.FuncDecl):
            return None
        if isinstance(part, c_ast.ArrayDecl) and (part.dim is None or function.constant(part.dim) is None):
            return None
        names = [part.name or ""] if isinstance(part, c_ast.Struct | c_ast.Enum) else getattr(part, "names", ())
        if any(name in local or name.startswith(_STAND_INS) for name in names):
            return None
    copy = inner = deepcopy(declared)
    while isinstance(inner, c_ast.ArrayDecl):
        inner = inner.type
    inner.quals = []
    while not isinstance(inner, c_ast.TypeDecl):
        inner = inner.type
    inner.declname = name
    return str(c_generator.CGenerator().visit(c_ast.Decl(name, [], [], [], [], copy, None, None))).strip()


def is_const(function: Function, declared: Node) -> bool:
    """Whether an object of a declared type cannot be assigned, going through arrays and typedefs."""
    while isinstance(declared, c_ast.ArrayDecl):
        declared = declared.type
    names = getattr(getattr(declared, "type", None), "names", ()) if isinstance(declared, c_ast.TypeDecl) else ()
    named = function.program.lookup(names[0]) if names else None
    alias = named.declaration if named and named.storage == "typedef" else None
    return "const" in (getattr(declared, "quals", None) or ()) or (alias is not None and is_const(function, alias.type))


def starts_at_zero(site: Site, symbol: Symbol) -> bool:
    """Whether the last thing done with a local variable before the loop, in the same block, is to set it to 0."""
    function, parent = site.function, site.function.parents[site.node]
    if not symbol.is_private or not isinstance(parent, c_ast.Compound):
        return False
    earlier = [*parent.block_items[: parent.block_items.index(site.node)], getattr(site.node, "init", None)]
    for statement in reversed(earlier):
        if find_all(statement, c_ast.Label, c_ast.Case, c_ast.Default):
            return False
        mentions = [node for node in walk(statement) if function.symbols.get(node) is symbol]
        if mentions:
            setter = mentions[0] if isinstance(mentions[0], c_ast.Decl) else function.parents[mentions[0]]
            value = setter.init if isinstance(setter, c_ast.Decl) else setter.rvalue if is_binary(setter, "=") else None
            while value is not None and is_binary(value, "="):
                value = value.rvalue
            is_certain = len(mentions) == 1 and (setter is statement or setter in always_evaluated(statement))
            is_zero = isinstance(value, c_ast.Constant) and not value.value.strip("0.fFlLuU")
            return is_certain and is_zero and not isinstance(statement, _CONTROL) and site.is_in_every_build(setter)
    return False


def stands_alone(function: Function, node: Node) -> bool:
    """Whether an expression is a whole statement, so that its value is not used."""
    parent = function.parents.get(node)
    if isinstance(parent, c_ast.ExprList) and not isinstance(function.parents.get(parent), c_ast.FuncCall):
        return stands_alone(function, parent)
    if isinstance(parent, c_ast.If | c_ast.For | c_ast.While | c_ast.DoWhile):
        return node is not parent.cond
    if isinstance(parent, c_ast.Compound) and node is parent.block_items[-1]:  # that of `({ ... })` is its value
        holder = function.parents.get(parent)
        statements = (*LOOPS, c_ast.If, c_ast.Switch, c_ast.Compound, c_ast.Case, c_ast.Default, c_ast.Label)
        return holder is None or isinstance(holder, statements)
    return isinstance(parent, c_ast.Compound | c_ast.Case | c_ast.Default | c_ast.Label)


def is_in_header(site: Site, node: Node) -> bool:
    """Whether a node is in an inner loop's header, which that loop's own edit may replace."""
    return any(
        isinstance(each, LOOPS) and node not in walk(each.stmt) for each in site.function.around(node, site.node)
    )


def has_pragma(site: Site, loop: Node, at: Excerpt) -> bool:
    """Whether an inner loop, written `at` some place, may have a pragma."""
    directive = site.source.directive_of(site.source.token_at(at.start) - 1)
    follows_directive = directive != site.source.directive_of(site.keyword)
    return follows_directive or site.function.syntax.position(loop) in site.stream.pragmas


def wrappable(site: Site, node: Node, *, statement: bool = False) -> Excerpt | None:
    """Return where a node is written, if text can be put around it however the loops inside this one are edited."""
    excerpt = site.excerpt(node, statement=statement)
    if excerpt is None or is_in_header(site, node) or site.is_quoted(excerpt):
        return None
    if site.source.text[excerpt.start - 1] in "){" and stands_alone(site.function, node):
        return None  # an inner loop's edit may open its body at the same offset
    return excerpt
