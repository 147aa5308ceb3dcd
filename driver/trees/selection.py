"""A SELECTION: `best`, a variant's id, a saved file, `applied`, or SPECs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from looppunch.driver.base.errors import UsageError
from looppunch.driver.base.files import project_path
from looppunch.driver.build.discovery import GENERATED
from looppunch.driver.trees.applied import APPLIED, Patched, patched_files
from looppunch.driver.trees.sources import Sources
from looppunch.rewriter.edit import callers_by_file
from looppunch.rewriter.transforms.spec import Perforation, parse_place, parse_spec

if TYPE_CHECKING:
    from looppunch.driver.storage.variant_file import VariantFile


@dataclass(frozen=True)
class Selection:
    root: Path
    variant: str | None = None
    specs: Sequence[str] = ()

    def __post_init__(self) -> None:
        if bool(self.variant) == bool(self.specs):
            raise UsageError(
                "choose one: `best`, a variant's id, or loops as in --loop blur.c:42=stride:0.5. "
                "`looppunch loops` lists the loops"
            )

    @cached_property
    def patched(self) -> dict[str, Patched]:
        """The files that hold edits. Raise UsageError if there are none."""
        if found := patched_files(self.root, strict=True):
            return found
        raise UsageError(f"no file in {self.root} holds an edit of looppunch's, so `applied` selects nothing")

    @cached_property
    def saved(self) -> "VariantFile | None":
        """The stored or saved variant, if it names one."""
        if not self.variant or self.variant == APPLIED:
            return None
        from looppunch.driver.storage.variant_file import find_variant

        return find_variant(self.root, self.variant)

    def warnings(self) -> list[str]:
        """Return what a user must know of a stored or saved variant."""
        if not self.saved:
            return []
        from looppunch.driver.trees.freshness import warnings_on_variant

        return warnings_on_variant(self.root, self.saved, is_best=self.variant == "best")

    @property
    def choices(self) -> tuple[tuple[str, str], ...]:
        """The options of a stored or saved variant that are not at their first values."""
        return tuple(self.saved.options.items()) if self.saved else ()

    def files(self) -> set[str]:
        """Return the files to edit, or none if any may be. A wrong selection fails here, before any build."""
        if self.variant == APPLIED:
            return set(self.patched)
        return self._files_of([parse_spec(each.spec) for each in self.saved.loops] if self.saved else self._parsed())

    def _files_of(self, edits: Sequence[Perforation]) -> set[str]:
        names = {parse_place(each.target)[0] for each in edits}
        has_moved = self.variant and not all((self.root / name).exists() for name in names)
        return set() if has_moved or any(each.caller for each in edits) else names

    def resolve(self, sources: Sources) -> list[Perforation]:
        if self.variant == APPLIED:
            built = (each for name, each in self.patched.items() if name in sources.catalog.sources)
            if not (wanted := [edit for each in built for edit in each.edits.perforations]):
                raise UsageError(f"the edits in {', '.join(self.patched)} are switched off, or are not compiled")
        elif self.saved:
            wanted = self.saved.locate(sources.catalog)
        else:
            wanted = self._parsed()
        chosen: dict[str, Perforation] = {}
        for each in map(sources.catalog.check, wanted):
            edited = {parse_place(each.target)[0], *callers_by_file(sources.catalog, [each.caller])}
            if edited & sources.generated:
                raise UsageError(f"{each.target} is refused: {GENERATED}")
            if chosen.setdefault(each.target, each) != each:
                raise UsageError(
                    f"{each.target} is named twice, as {chosen[each.target].setting} and {each.setting}; keep one"
                )
        return list(chosen.values())

    def _parsed(self) -> list[Perforation]:
        found = []
        for each in map(parse_spec, self.specs):
            file = parse_place(each.target)[0]
            found.append(replace(each, target=project_path(self.root, file) + each.target[len(file) :]))
        return found
