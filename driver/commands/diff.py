"""`diff`: a variant as a patch."""

from collections.abc import Sequence
from pathlib import Path

from looppunch.driver.base.files import PathLike
from looppunch.driver.base.progress import Progress
from looppunch.driver.commands.arguments import command
from looppunch.driver.trees.applied import APPLIED, patch_between, patch_from_tree, patched_files, texts_of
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
    patched = next((each.patched for each in selections if each.variant == APPLIED), None) or patched_files(home)
    sides = [
        texts_of(patched) if each.variant == APPLIED else rewrite(sources.catalog, each.resolve(sources))
        for each in selections
    ]
    (progress or Progress()).warn(*(warning for each in selections for warning in each.warnings()))
    old, new = sides if to else (texts_of(patched), *sides)
    return patch_between(patched, sources.catalog.sources, old, new, reverse=reverse)
