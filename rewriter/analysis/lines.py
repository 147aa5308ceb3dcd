"""Names the line of the loop's file that stands in the way of an edit."""

from looppunch.rewriter.analysis.site import Site
from looppunch.rewriter.frontend.tree import Node


def line_of(site: Site, node: Node) -> int:
    """Return the line on which a node of the loop starts, or that of the macro's use which holds it."""
    start, firsts = site.function.syntax.extent(node).start, site.alignment.firsts
    token = next((firsts[at] for at in range(start, site.positions.start, -1) if at in firsts), site.keyword)
    return site.source.line_of(site.source.starts[token])


def at_line(site: Site, node: Node, reason: str) -> str:
    """Return a reason for a refusal, with the line of the node that it is about."""
    return f"{reason} (line {line_of(site, node)})"
