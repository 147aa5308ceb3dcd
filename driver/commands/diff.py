"""`diff`: a variant as a patch."""

from collections.abc import Sequence
from pathlib import Path

from looppunch.driver.base.files import PathLike
from looppunch.driver.base.progress import Progress
from looppunch.driver.commands.arguments import command
from looppunch.driver.trees.applied import APPLIED, patch_between, patch_from_tree, patched_files
from looppunch.driver.trees.selection import Selection
from looppunch.driver.trees.sources import find_sources
from looppunch.rewriter.edit import rewrite


@command
def diff(
    variant: str | None = None,
    *,
    to: str | None = None,
    loops: Sequence[str] = (),
    reverse: bool = False,
    root: PathLike = ".",
    cflags: str | None = None,
    progress: Progress | None = None,
) -> bytes:
    """Return the patch from the tree as it is to `variant` (`"best"` or an id), or to the SPECs in `loops`.

    For `"applied"` it is the patch that the tree already holds. With `to`, it is the patch from the first variant's
    tree to that one's. With `reverse`, it is the patch that undoes it.
    """
    home = Path(root).resolve()
    selections = [Selection(home, variant, loops), *([Selection(home, to)] if to else [])]
    if variant == APPLIED and not to:
        return patch_from_tree(selections[0].patched, {}, {}, reverse=not reverse)
    sources = find_sources(home, set().union(*(each.files() for each in selections)), cflags, progress or Progress())
    exact, patched = sources.catalog.sources, patched_files(home)
    sides = [
        {name: file.text for name, file in patched.items()}
        if each.variant == APPLIED
        else rewrite(sources.catalog, each.resolve(sources))
        for each in selections
    ]
    if not to:
        return patch_from_tree(patched, exact, sides[0], reverse=reverse)
    return patch_between(exact | {n: file.edits.original for n, file in patched.items()}, *sides, reverse=reverse)
