"""A SELECTION: `best`, a variant's id, a saved file, or SPECs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from looppunch.driver.errors import UsageError
from looppunch.driver.trees.sources import GENERATED, Sources, project_path
from looppunch.rewriter.spec import Perforation, parse_place, parse_spec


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

    def files(self) -> set[str]:
        """Return the files to edit, or none if one has moved. A wrong selection fails here, before any build."""
        if self.variant:
            from looppunch.driver.setup.pinned import find_variant

            names = {parse_place(parse_spec(each.spec).loop)[0] for each in find_variant(self.root, self.variant).loops}
            return names if all((self.root / name).exists() for name in names) else set()
        return {parse_place(each.loop)[0] for each in self._parsed()}

    def resolve(self, sources: Sources) -> list[Perforation]:
        if self.variant:
            from looppunch.driver.setup.pinned import find_variant

            wanted = find_variant(self.root, self.variant).locate(sources.catalog)
        else:
            wanted = self._parsed()
        chosen: dict[str, Perforation] = {}
        for each in map(sources.catalog.check, wanted):
            if parse_place(each.loop)[0] in sources.generated:
                raise UsageError(f"{each.loop} is refused: {GENERATED}")
            if chosen.setdefault(each.loop, each) != each:
                raise UsageError(
                    f"{each.loop} is named twice, as {chosen[each.loop].setting} and {each.setting}; keep one"
                )
        return list(chosen.values())

    def _parsed(self) -> list[Perforation]:
        found = []
        for each in map(parse_spec, self.specs):
            file = parse_place(each.loop)[0]
            found.append(replace(each, loop=project_path(self.root, file) + each.loop[len(file) :]))
        return found
