"""Group a result's variants by the loop and the setting that each one tested.

`auto` tries most perforations on top of others. A variant counts as a trial of one of its perforations if the rest of
it is empty, or is a variant that the search kept, with or without another setting of that loop.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable

from looppunch.driver.model.result import Result, Variant
from looppunch.driver.report.wording import nearest_miss

Specs = frozenset[str]


def loop_of(spec: str) -> str:
    return spec.rpartition("=")[0]


def setting_of(spec: str) -> str:
    return spec.rpartition("=")[2]


def what_changed(variants: Iterable[Specs], kept: Collection[tuple[str, Specs]]) -> dict[Specs, list[str]]:
    """Return the SPECs that each variant is a trial of. `kept` pairs each kept SPEC with the resulting variant."""
    bases = {variant for _, variant in kept} | {Specs()}
    replaced = {(loop_of(spec), base - {spec}) for base in bases for spec in base}
    reached: dict[Specs, set[str]] = defaultdict(set)
    for spec, variant in kept:
        reached[variant].add(spec)
    return {
        whole: sorted(
            reached.get(whole)
            or [spec for spec in whole if whole - {spec} in bases]
            or [spec for spec in whole if (loop_of(spec), whole - {spec}) in replaced]
        )
        for whole in variants
    }


def trials_by_loop(result: Result) -> dict[str, dict[str, list[Variant]]]:
    """Return trials by loop and setting, single-loop variants first. The best counts for all of its SPECs."""
    variants = sorted(result.variants, key=lambda each: (len(each.perforations) > 1, nearest_miss(each)))
    specs = {each.id: Specs(each.perforations) for each in variants}
    kept = [(step.perforation, specs[step.variant]) for step in result.steps if step.action == "kept"]
    changed = what_changed(specs.values(), kept)
    loops: dict[str, dict[str, list[Variant]]] = {each.loop: {} for each in result.candidates}
    for variant in variants:
        for spec in variant.perforations if variant.id == result.best else changed[specs[variant.id]]:
            loops.setdefault(loop_of(spec), {}).setdefault(setting_of(spec), []).append(variant)
    return loops
