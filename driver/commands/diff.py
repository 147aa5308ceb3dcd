"""`diff`: a variant as a patch."""

from collections.abc import Sequence
from pathlib import Path

from looppunch.driver.base.files import PathLike
from looppunch.driver.base.progress import Progress
from looppunch.driver.commands.arguments import command
from looppunch.driver.trees.applied import APPLIED, patch_from_tree, patched_files
from looppunch.driver.trees.selection import Selection
from looppunch.driver.trees.sources import find_sources
from looppunch.rewriter.edit import rewrite


@command
def diff(
    variant: str | None = None,
    *,
    loops: Sequence[str] = (),
    reverse: bool = False,
    root: PathLike = ".",
    cflags: str | None = None,
    progress: Progress | None = None,
) -> bytes:
    """Return the patch from the tree as it is to `variant` (`"best"` or an id), or to the SPECs in `loops`.

    For `"applied"` it is the patch that the tree already holds. With `reverse`, it is the patch that undoes that.
    """
    selection = Selection(Path(root).resolve(), variant, loops)
    if variant == APPLIED:
        return patch_from_tree(selection.patched, {}, {}, reverse=not reverse)
    sources = find_sources(selection.root, selection.files(), cflags, progress or Progress())
    edited = rewrite(sources.catalog, selection.resolve(sources))
    return patch_from_tree(patched_files(selection.root), sources.catalog.sources, edited, reverse=reverse)
