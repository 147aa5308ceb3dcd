"""Names the line of the loop's file that stands in the way of an edit."""

from looppunch.rewriter.analysis.site import Site
from looppunch.rewriter.frontend.tree import Node


def at_line(site: Site, node: Node, reason: str) -> str:
    """Return a reason for a refusal, with the line of the node that it is about."""
    return f"{reason} (line {site.line_at(site.function.syntax.extent(node).start)})"
