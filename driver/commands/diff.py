"""`diff`: a variant as a patch."""

from collections.abc import Sequence
from pathlib import Path

from looppunch.driver.base.files import PathLike
from looppunch.driver.base.progress import Progress
from looppunch.driver.commands.arguments import command
from looppunch.driver.trees.selection import Selection
from looppunch.driver.trees.sources import find_sources
from looppunch.rewriter.edit import rewrite
from looppunch.rewriter.emit.patch import unified_diff


@command
def diff(
    variant: str | None = None,
    *,
    loops: Sequence[str] = (),
    root: PathLike = ".",
    cflags: str | None = None,
    progress: Progress | None = None,
) -> bytes:
    """Return a unified diff for `variant` (`"best"` or an id), or for the SPECs in `loops`."""
    selection = Selection(Path(root).resolve(), variant, loops)
    sources = find_sources(selection.root, selection.files(), cflags, progress or Progress())
    return unified_diff(sources.catalog.sources, rewrite(sources.catalog, selection.resolve(sources)))
