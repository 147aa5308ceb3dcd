"""Finds whether an `if` tests a setting, and which of its branches the program could do without."""

from dataclasses import dataclass

from pycparser import c_ast

from looppunch.rewriter.analysis import callees
from looppunch.rewriter.analysis.library import Does
from looppunch.rewriter.analysis.lines import at_line
from looppunch.rewriter.analysis.site import Excerpt, Site
from looppunch.rewriter.analysis.unset import first_unset_read, part_of
from looppunch.rewriter.frontend.scopes import COMPARISONS, Function
from looppunch.rewriter.frontend.source import readable
from looppunch.rewriter.frontend.symbols import Symbol
from looppunch.rewriter.frontend.tree import (
    LOOPS,
    Node,
    find_all,
    is_binary,
    is_lvalue,
    is_unary,
    labels_in,
    walk,
    written,
)


@dataclass(frozen=True)
class Branch:
    """An `if` that tests a setting. `refusals` says why its condition cannot be taken to be false, and to be true."""

    keyword: int
    condition: Excerpt
    operator: str  # the condition's outermost one, if it has two operands
    refusals: tuple[str | None, str | None]


def find_branch(site: Site) -> Branch | str:
    """Return what an edit of an `if` needs, or the reason why it takes none."""
    node, function, source = site.node, site.function, site.source
    if all(function.constant(name) is not None for name in find_all(node.cond, c_ast.ID)):
        return "its condition is settled when it is compiled"
    if not _tests_settings(function, node.cond):
        return "its condition does more than compare integer variables with constants, so it may guard the data"
    first, last = site.keyword + 2, source.partner[site.keyword + 1] - 1
    close = site.stream.partner[site.positions.start + 1]
    if close not in site.alignment.literal or site.alignment.lasts[close] != last + 1:
        return "a macro hides where its condition ends"
    condition = Excerpt(source.starts[first], source.ends[last], source.one_line(first, last))
    refusals = _why_needed(site, node.iftrue, node.iffalse), _why_needed(site, node.iffalse, node.iftrue)
    operator = node.cond.op if isinstance(node.cond, c_ast.BinaryOp) else ""
    return Branch(source.starts[site.keyword], condition, operator, refusals)


def _tests_settings(function: Function, node: Node) -> bool:
    if function.constant(node) is not None:
        return True
    if is_unary(node, "!"):
        return _tests_settings(function, node.expr)
    if is_binary(node, "&&", "||", "&", *COMPARISONS):
        sides = node.left, node.right
        is_plain = node.op in ("&&", "||") or any(function.constant(side) is not None for side in sides)
        return is_plain and all(_tests_settings(function, side) for side in sides)
    kind, is_named = function.type_of(node), all(map(is_lvalue, walk(node))) and not find_all(node, c_ast.ArrayRef)
    return is_named and kind.kind == "int" and not kind.volatile


def _why_needed(site: Site, branch: Node | None, other: Node | None) -> str | None:
    """Return why the `other` branch cannot always run in place of this one; None if it can."""
    function = site.function
    if branch is None or not find_all(branch, c_ast.FuncCall, *LOOPS):
        return "that would leave out no call and no loop"
    if does := callees.of_code(function, branch).does & (Does.IO | Does.THREADS):
        return at_line(site, callees.culprit(function, branch, does), f"the branch that would be left out {does.words}")
    body, inside = function.node.body, set(walk(branch))
    for symbol in sorted(_first_set_by(function, branch) - _first_set_by(function, other), key=lambda each: each.name):
        is_used = not inside.issuperset(function.uses[symbol])
        if is_used and (labels_in(body) or first_unset_read(function, body, [(symbol, ())], without=branch)):
            return at_line(
                site, branch, f"the branch that would be left out may be all that sets `{readable(symbol.name)}`"
            )
    return None


def _first_set_by(function: Function, code: Node | None) -> set[Symbol]:
    """Return the local variables with no initialiser that some code assigns, or takes the address of."""
    places = (node.expr if is_unary(node, "&") else written(node) for node in walk(code))
    symbols = (part[0] for place in places if place is not None and (part := part_of(function, place)))
    return {each for each in symbols if each.storage == "local" and not (each.declaration and each.declaration.init)}
