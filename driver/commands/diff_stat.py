"""`diff --stat`: a line for each edit of a variant."""

from collections.abc import Sequence
from pathlib import Path

from looppunch.driver.base.files import PathLike
from looppunch.driver.base.progress import Progress
from looppunch.driver.commands.arguments import command
from looppunch.driver.trees.selection import Selection
from looppunch.driver.trees.sources import find_sources
from looppunch.driver.trees.stat import EditStat, edit_stats


@command
def diff_stat(
    variant: str | None = None,
    *,
    loops: Sequence[str] = (),
    root: PathLike = ".",
    cflags: str | None = None,
    progress: Progress | None = None,
) -> list[EditStat]:
    """Return what each edit of a variant does, with its gain and its error where a tune has measured them."""
    selection = Selection(Path(root).resolve(), variant, loops)
    sources = find_sources(selection.root, selection.files(), cflags, progress or Progress())
    (progress or Progress()).warn(*selection.warnings())
    return edit_stats(selection.root, sources.catalog, selection.resolve(sources), selection.choices)
