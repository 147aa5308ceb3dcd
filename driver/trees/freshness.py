"""What a user must be told when a stored variant is handed out: its options, and whether its figures still hold."""

from collections.abc import Iterator
from pathlib import Path

from looppunch.driver.base.words import first_few
from looppunch.driver.build.changes import changed_sources
from looppunch.driver.model.result import Result
from looppunch.driver.report import wording
from looppunch.driver.storage.output_dir import stored
from looppunch.driver.storage.store import Store
from looppunch.driver.storage.variants import SavedVariant, latest_result, result_name, stored_tunes, tune_of_best


def warnings_on_variant(root: Path, variant: SavedVariant, *, is_best: bool) -> list[str]:
    with stored(root) as store:
        warnings = list(warnings_on(root, store, variant.id, is_best=is_best)) if store else []
    if variant.options:
        edits = "Its figures hold only" if variant.loops else "It has no patch: it is the original program,"
        warnings.append(f"{edits} with these options: {wording.options(variant.options)}.")
    return warnings


def warnings_on(root: Path, store: Store, variant: str, *, is_best: bool) -> Iterator[str]:
    if is_best and result_name(tune := tune_of_best(store)) != result_name(latest_result(store)):
        bound = tune.describe(tune.error_bound)
        yield f"The last tune confirmed nothing. `best` is from an earlier one, at a bound of {bound}."
    holding = (tune for tune in stored_tunes(store) if any(variant in (e.best, *e.front) for e in (tune, *tune.also)))
    if found := next(holding, None):
        yield from changes_since(root, store, found)


def changes_since(root: Path, store: Store, tune: Result) -> Iterator[str]:
    if changed := changed_sources(root, store.document("sources", result_name(tune)) or b"{}"):
        yield (
            f"{first_few(changed, 3)} changed since the tune, so its figures and its promise may no longer hold. "
            "Run `looppunch check best`, or tune again."
        )
