"""Stored variants: their ids, and finding their loops again in source that has changed."""

import json
from collections.abc import Collection, Iterator
from dataclasses import replace

from pydantic import BaseModel

from looppunch.driver.base.blobs import digest_of
from looppunch.driver.base.errors import UsageError
from looppunch.driver.model.result import Result
from looppunch.driver.storage.store import Store
from looppunch.rewriter.catalog import Catalog
from looppunch.rewriter.transforms.spec import Perforation, parse_place, parse_spec

SHORTEST_PREFIX = 4


class SavedLoop(BaseModel):
    spec: str
    function: str | None
    anchor: str


class SavedVariant(BaseModel):
    """`bound` is the one that it was tuned for, in the metric's own unit."""

    id: str
    bound: float | None
    loops: list[SavedLoop]

    def to_bytes(self) -> bytes:
        """Encode with `json`, which unlike pydantic accepts file names that are not UTF-8."""
        return json.dumps(self.model_dump()).encode()

    def locate(self, catalog: Catalog) -> list[Perforation]:
        """Return the perforations at their loops' present places."""
        found = []
        for saved in self.loops:
            perforation = parse_spec(saved.spec)
            file = parse_place(perforation.target)[0]
            same = [loop for loop in catalog.targets.values() if loop.anchor == saved.anchor]
            same = [loop for loop in same if loop.file == file] or (same if file not in catalog.sources else [])
            if len(same) != 1:
                raise UsageError(
                    f"variant {self.id} perforates the loop that was at {perforation.target}"
                    + (f" in {saved.function}" if saved.function else "")
                    + ", and that loop is gone or has been changed. "
                    "Run `looppunch tune` again, or name loops with --loop"
                )
            found.append(replace(perforation, target=same[0].id))
        return found


def in_order(perforations: Collection[Perforation]) -> list[Perforation]:
    return sorted(perforations, key=lambda each: (*parse_place(each.target)[:2], parse_place(each.target)[2] or 0))


def save(catalog: Catalog, perforations: Collection[Perforation], bound: float | None = None) -> SavedVariant:
    """Return the variant to store. Its id covers the loops' text, so an old id never comes to mean other loops."""
    loops = [
        SavedLoop(spec=str(each), function=loop.function, anchor=loop.anchor)
        for each in in_order(perforations)
        for loop in [catalog.find(each.target, branch=each.is_of_branch)]
    ]
    return SavedVariant(id=digest_of([(each.spec, each.anchor) for each in loops])[:8], bound=bound, loops=loops)


def latest_result(store: Store | None) -> Result:
    stored = store.document("result") if store else None
    if not stored:
        raise UsageError("nothing has been tuned here yet. Run `looppunch tune` first")
    return Result.model_validate_json(stored)


def stored_results(store: Store | None) -> Iterator[tuple[Result, bool]]:
    """Yield the stored results, the newest first, each with whether a later tune has followed it."""
    for age, name in enumerate(store.names("result") if store else ()):
        assert store
        result = Result.model_validate_json(store.document("result", name) or b"")
        yield from ((each, age > 0) for each in (result, *result.also))


def resolve_id(store: Store | None, name: str) -> str:
    """Return the full id for `best`, an id, or the start of one."""
    if name == "best":
        if best := latest_result(store).best:
            return best
        raise UsageError("the last tune has no best variant; `looppunch report` says why")
    ids = store.names("variant", name.lower()) if store and len(name) >= SHORTEST_PREFIX else []
    if len(ids) > 1:
        raise UsageError(f"{name} could be {' or '.join(ids[:4])}; give more of the id")
    if not ids:
        hint = f"For a SPEC, write --loop {name}" if ":" in name else "`looppunch report` lists the ids"
        raise UsageError(f"{name!r} is not `best` or the id of a stored variant. {hint}")
    return ids[0]


def load_variant(store: Store | None, name: str) -> SavedVariant:
    full = resolve_id(store, name)
    assert store
    return SavedVariant.model_validate(json.loads(store.document("variant", full) or b""))
