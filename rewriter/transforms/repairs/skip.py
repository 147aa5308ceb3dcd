"""`+skip` and `+omit`: leave one statement out of some iterations or of all, and run the rest of the body.

The statement is the costliest call or inner loop that only refines what is already there.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

from pycparser import c_ast

from looppunch.rewriter.analysis import costs, idioms
from looppunch.rewriter.analysis.lines import at_line
from looppunch.rewriter.analysis.refinement import why_needed
from looppunch.rewriter.analysis.shape import Shape
from looppunch.rewriter.analysis.site import Excerpt, Site
from looppunch.rewriter.analysis.tracing import Trace
from looppunch.rewriter.emit.assembly import enclosing
from looppunch.rewriter.emit.parts import Parts
from looppunch.rewriter.frontend.tree import Node, children, walk, written
from looppunch.rewriter.transforms.repair import Frame, Repair, untraced

CHEAPER = 16  # a statement that looks so many times cheaper than the body is not worth leaving out


@dataclass(frozen=True)
class Refinement:
    at: Excerpt
    callee: str | None


class Skip(Repair):
    name = "skip"
    summary = "only one refining statement is skipped"
    template = "repairs/skip.c.j2"
    needs_neighbours = True

    @staticmethod
    def find(site: Site, trace: Trace | None) -> Refinement | str:
        function, body = site.function, site.node.stmt
        if site.parallel or trace is None:
            return at_line(site, site.node, "threads share it out") if site.parallel else untraced(site)
        least = max(costs.LEAST_COSTLY, costs.of_code(function, body) // CHEAPER)
        ranked = sorted(_statements(site, body), key=lambda node: -costs.of_code(function, node))
        reasons = []
        for node in (node for node in ranked if costs.of_code(function, node) >= least):
            if isinstance(found := _refinement(trace, node), Refinement):
                return found
            reasons.append(at_line(site, node, f"its costliest statement {found}"))
        return reasons[0] if reasons else at_line(site, site.node, "it has no costly statement with no value")

    def words(self, found: Refinement) -> str:
        return f"runs the rest without {_named(found)}"

    def emit(self, found: Refinement, frame: Frame, parts: Parts) -> None:
        if self.replaces in frame.repairs:
            return  # a switchable tree holds both, as one test
        enabled = " || ".join(dict.fromkeys(frame.enabled(repair.name) for repair in (Skip, Omit)))
        is_flagged = frame.switchable or not self.replaces_strategy
        rendered = self.render(frame, parts, enabled=enabled, is_flagged=is_flagged)
        if is_flagged:
            frame.flag_skipped(parts, enabled)
        first, last = enclosing(frame.source, found.at.start, found.at.end, [rendered.opening], ["}"])
        parts.splices = [first, *parts.splices, last]


class Omit(Skip):
    name = "omit"
    summary = "one refining statement never runs"
    replaces = Skip.name
    replaces_strategy = ignores_strategy = True

    def goes_with(self, strategy: str, shape: Shape, *, leaves: bool) -> bool:
        return strategy == "once"

    def kept_share(self, kept: float, threshold: Fraction | None) -> float:
        return kept / CHEAPER  # not 0, since the rest of the body runs

    def words(self, found: Refinement) -> str:
        return f"leaves out {_named(found)}"


def _named(found: Refinement) -> str:
    return f"the call of {found.callee}" if found.callee else "an inner loop"


def _statements(site: Site, node: Node) -> Iterator[Node]:
    """Yield the inner loops, and the calls that are whole statements, that no inner loop holds."""
    function = site.function
    call = node.expr if isinstance(node, c_ast.Cast) else node
    if function.is_loop(node) or isinstance(call, c_ast.FuncCall):
        yield node
    elif isinstance(node, c_ast.Compound | c_ast.If | c_ast.Switch | c_ast.Case | c_ast.Default):
        statements = children(node) if isinstance(node, c_ast.Compound | c_ast.Default) else children(node)[1:]
        for child in statements:
            yield from _statements(site, child)


def _refinement(trace: Trace, node: Node) -> Refinement | str:
    site, own = trace.site, set(walk(node))
    if reason := why_needed(site, node):
        return reason
    others = {*walk(site.node.stmt)} - own - trace.bookkeeping.writes
    targets = (site.function.variable(target) for target in map(written, others) if target is not None)
    if others.isdisjoint(site.effects.calls) and site.effects.declared.issuperset(targets):
        return "is all of its work"
    at = idioms.wrappable(site, node, statement=True)
    if at is None or (site.function.is_loop(node) and idioms.has_pragma(site, node, at)):
        return "is in a macro, or has a pragma"
    call = node.expr if isinstance(node, c_ast.Cast) else node
    name = site.text(call.name) if isinstance(call, c_ast.FuncCall) else None
    return Refinement(at, name if name and name.isascii() else None)
