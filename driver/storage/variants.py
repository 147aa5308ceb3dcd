"""Stored variants: their ids, and finding their loops again in source that has changed."""

import json
from collections.abc import Collection, Iterator
from dataclasses import replace

from pydantic import BaseModel

from looppunch.driver.base.blobs import digest_of
from looppunch.driver.base.errors import UsageError
from looppunch.driver.model.accuracy import Over
from looppunch.driver.model.config import Choices, Config
from looppunch.driver.model.result import Result
from looppunch.driver.storage.store import Store
from looppunch.rewriter.catalog import Catalog, Target
from looppunch.rewriter.frontend.definitions import opening_brace
from looppunch.rewriter.frontend.source import pair_brackets, read_source
from looppunch.rewriter.transforms.spec import Perforation, parse_place, parse_spec

SHORTEST_PREFIX = 4


class SavedLoop(BaseModel):
    """`twins` is what `twins_digest` gave. It is None where an earlier release saved the loop."""

    spec: str
    function: str | None
    anchor: str
    twins: str | None = None

    def locate(self, catalog: Catalog) -> Target | str:
        """Return the loop as it is now, or what has become of it."""
        if not (alike := loops_like(catalog, self.anchor)):
            return "is gone or has been changed"
        loop, line = (
            next((e for e in alike if e.anchor == self.anchor), alike[0]),
            parse_place(parse_spec(self.spec).target)[1],
        )
        if self.twins is not None:
            is_sure, rivals = twins_digest(catalog, loop) == self.twins, alike
        else:  # only its line can tell it from another
            on_line = (e for e in catalog.targets.values() if (e.file, e.line, e.kind) == (loop.file, line, loop.kind))
            apart = (
                e
                for e in on_line
                if e.function == loop.function and not (e.line <= loop.end_line and loop.line <= e.end_line)
            )
            rivals = [*alike, *(each for each in apart if each not in alike)]
            is_sure = loop.line == line or len(rivals) == 1
        if is_sure and loop.anchor == self.anchor:
            return loop
        if len(rivals) > 1:
            return f"could now be {' or '.join(each.id for each in rivals[:4])}"
        return f"had a twin with the same text, so {loop.id} could be either"


class SavedVariant(BaseModel):
    """`bound` is the one that it was tuned for, in the metric's own unit, and `over` what that applied to.

    `options` has its value for each of the config's options that is not at its first, and `firsts` has those of the
    original that it was measured against.
    """

    id: str
    bound: float | None
    loops: list[SavedLoop]
    over: Over | None = None
    options: dict[str, str] = {}
    firsts: dict[str, str] = {}

    def values(self, config: Config) -> dict[str, str]:
        """Return the values to run it with. A first value counts while the config still has its option."""
        return {name: value for name, value in self.firsts.items() if name in config.options} | self.options

    def to_bytes(self) -> bytes:
        """Encode with `json`, which unlike pydantic accepts file names that are not UTF-8."""
        return json.dumps(self.model_dump()).encode()

    def locate(self, catalog: Catalog) -> list[Perforation]:
        """Return the perforations at their loops' present places."""
        found = []
        for saved in self.loops:
            perforation = parse_spec(saved.spec)
            if isinstance(loop := saved.locate(catalog), str):
                raise UsageError(
                    f"variant {self.id} perforates the loop that was at {perforation.target}"
                    + (f" in {saved.function}" if saved.function else "")
                    + f", and that loop {loop}. Run `looppunch tune` again, or name loops with --loop"
                )
            found.append(replace(perforation, target=loop.id))
        return found


def loops_like(catalog: Catalog, anchor: str) -> list[Target]:
    """Return the loops that have an anchor's file, function and text. Its last part only numbers them."""
    return [each for each in catalog.targets.values() if each.anchor.partition(".")[0] == anchor.partition(".")[0]]


def twins_digest(catalog: Catalog, loop: Target) -> str:
    """Return nothing for a loop that has no twin, and else a digest of their function, which tells them apart."""
    if len(loops_like(catalog, loop.anchor)) == 1:
        return ""
    source = read_source(loop.file, catalog.sources[loop.file])
    brace = (not loop.macro and opening_brace(source, loop.function, loop.mark[1])) or 0
    end = pair_brackets(source.words, "{", "}").get(brace, 0)
    return digest_of(source.words[brace:end] if brace and end > loop.mark[1] else source.words)[:12]


def in_order(perforations: Collection[Perforation]) -> list[Perforation]:
    return sorted(perforations, key=lambda each: (*parse_place(each.target)[:2], parse_place(each.target)[2] or 0))


def save(
    catalog: Catalog,
    perforations: Collection[Perforation],
    bound: float | None = None,
    choices: Choices = (),
    over: Over | None = None,
    firsts: dict[str, str] | None = None,
) -> SavedVariant:
    """Return the variant to store. Its id covers the loops' text, so an old id never comes to mean other loops."""
    loops = [
        SavedLoop(spec=str(each), function=loop.function, anchor=loop.anchor, twins=twins_digest(catalog, loop))
        for each in in_order(perforations)
        for loop in [catalog.find(each.target, branch=each.is_of_branch)]
    ]
    name = digest_of([(each.spec, each.anchor) for each in loops], *sorted(choices))[:8]
    return SavedVariant(id=name, bound=bound, loops=loops, over=over, options=dict(choices), firsts=firsts or {})


def latest_result(store: Store | None) -> Result:
    stored = store.document("result") if store else None
    if not stored:
        raise UsageError("nothing has been tuned here yet. Run `looppunch tune` first")
    return Result.model_validate_json(stored)


def result_name(result: Result) -> str:
    """Return the name under which a tune's result replaces an earlier one. One with no best replaces none that has."""
    has_best = any(each.best for each in (result, *result.also))
    return f"{result.search} {result.paper} {result.bound}" + " without a best" * (not has_best)


def stored_tunes(store: Store | None) -> Iterator[Result]:
    """Yield each stored tune's result for its first bound, the newest first."""
    for name in store.names("result") if store else ():
        assert store
        yield Result.model_validate_json(store.document("result", name) or b"")


def stored_results(store: Store | None) -> Iterator[tuple[Result, bool]]:
    """Yield the stored results, the newest first, each with whether a later tune has followed it."""
    for age, result in enumerate(stored_tunes(store)):
        yield from ((each, age > 0) for each in (result, *result.also))


def result_holding(store: Store | None, name: str) -> Result | None:
    """Return the newest result whose best has this id, or else the newest that tried it."""
    results = [each for each, _ in stored_results(store) if any(variant.id == name for variant in each.variants)]
    return next((each for each in results if each.best == name), next(iter(results), None))


def tune_of_best(store: Store | None) -> Result:
    """Return the last tune that confirmed anything, unless a later one has found fault with its best."""
    later: list[Result] = []
    for tune in stored_tunes(store):
        if tune.best and not any(_refutes(each, tune) for each in later):
            return tune
        if any(each.best for each in (tune, *tune.also)):
            break
        later.append(tune)
    advice = latest_result(store).advice
    raise UsageError(" ".join(["the last tune has no best variant; `looppunch report` says why.", *advice[:1]]))


def _refutes(later: Result, earlier: Result) -> bool:
    found = next((each for each in later.variants if each.id == earlier.best), None)
    if not found or (found.verdict in ("ok", "unconfirmed") and not (found.test and not found.test.holds)):
        return False
    return found.verdict not in ("ok", "unconfirmed", "too-inaccurate") or later.error_bound >= earlier.error_bound


def resolve_id(store: Store | None, name: str) -> str:
    """Return the full id for `best`, an id, or the start of one."""
    if name == "best":
        return tune_of_best(store).best or ""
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
