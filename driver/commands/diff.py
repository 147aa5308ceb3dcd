"""`diff`: a variant as a patch."""

import re
from collections.abc import Sequence
from pathlib import Path

from looppunch.driver.base.errors import UsageError
from looppunch.driver.base.files import PathLike
from looppunch.driver.base.progress import Progress
from looppunch.driver.commands.arguments import command
from looppunch.driver.trees.applied import APPLIED, patched_files, states, texts_of
from looppunch.driver.trees.git import answer
from looppunch.driver.trees.patches import patch_for_tree, patchable_name
from looppunch.driver.trees.selection import Selection
from looppunch.driver.trees.sources import Sources, find_sources
from looppunch.rewriter.edit import describe, rewrite
from looppunch.rewriter.plain import rewrite_plainly, warnings_on_lines

NO_AUTHOR = ("looppunch", "looppunch@localhost")


@command
def diff(
    variant: str | None = None,
    *,
    to: str | None = None,
    loops: Sequence[str] = (),
    reverse: bool = False,
    plain: bool = False,
    message: bool = False,
    root: PathLike = ".",
    cflags: str | None = None,
    progress: Progress | None = None,
) -> bytes:
    """Return the patch from the tree as it is to `variant` (`"best"` or an id), or to the SPECs in `loops`.

    For `"applied"` it is the patch that the tree already holds. With `to`, it is the patch from the first variant's
    tree to that one's. With `reverse`, it is the patch that undoes it. A `plain` one has numbers in place of macros.
    With `message` it is a commit, as `git am` takes it.
    """
    home, progress = Path(root).resolve(), progress or Progress()
    if message and (to or reverse or (variant == APPLIED and not plain)):
        raise UsageError(
            "--message describes edits that the tree is to get, so it takes one selection and no --reverse"
        )
    selections = [Selection(home, variant, loops), *([Selection(home, to)] if to else [])]
    if variant == APPLIED and not to and not plain:
        old, new = states(selections[0].patched, {}, {}, texts_of(selections[0].patched))[:: -1 if reverse else 1]
        return patch_for_tree(home, old, new, progress)
    wanted = set[str]().union(*(each.files() for each in selections))
    for name in sorted(wanted):  # fails before any build
        patchable_name(home, name)
    sources = find_sources(home, wanted, cflags, progress)
    patched = next((each.patched for each in selections if each.variant == APPLIED), None) or patched_files(home)
    write = rewrite_plainly if plain else rewrite
    sides = [
        texts_of(patched) if each.variant == APPLIED and not plain else write(sources.catalog, each.resolve(sources))
        for each in selections
    ]
    progress.warn(*(warning for each in selections for warning in each.warnings()))
    progress.warn(*warnings_on_lines(sources.catalog, sides[-1]) if plain else ())
    both = states(patched, sources.catalog.sources, *(sides if to else (texts_of(patched), *sides)))
    old, new = both[:: -1 if reverse else 1]
    patch = patch_for_tree(home, old, new, progress, as_commit=message)
    return _commit(selections[0], sources, patch) if message else patch


def _commit(selection: Selection, sources: Sources, patch: bytes) -> bytes:
    from looppunch.driver.report.commit import as_mail, commit_message
    from looppunch.driver.storage.output_dir import stored
    from looppunch.driver.storage.variants import in_order, result_holding, save
    from looppunch.driver.trees.freshness import changes_since

    root, catalog, edits = selection.root, sources.catalog, in_order(selection.resolve(sources))
    if not patch:
        raise UsageError(f"{selection.variant or 'this selection'} changes no file, so there is nothing to commit")
    name = (selection.saved or save(catalog, edits)).id
    with stored(root) as store:
        result = result_holding(store, name)
        is_stale = store and result and any(changes_since(root, store, result))
    caveats = ["The source or an input has changed since these figures were measured."] if is_stale else []
    described = [
        (t.id, t.macro or t.function, describe(catalog, e)) for e in edits for t in [catalog.targets[e.target]]
    ]
    author = re.match(r"(.+) <([!-~]+)>", answer(root, "var", "GIT_AUTHOR_IDENT"))
    return as_mail(
        (author[1], author[2]) if author else NO_AUTHOR, commit_message(described, result, name, caveats), patch
    )
