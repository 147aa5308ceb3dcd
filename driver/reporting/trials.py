"""Which variants say something about which loop.

`auto` tries nearly every perforation on top of others, so a loop has few trials of its own. A variant is a trial of
one of its perforations when the rest of it is nothing, or is where the search stood: a variant that it had kept,
with or without another setting of that loop. The perforation is then what made the difference.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable

from looppunch.driver.reporting.wording import nearest_miss
from looppunch.driver.result import Result, Variant

Specs = frozenset[str]


def loop_of(spec: str) -> str:
    return spec.rpartition("=")[0]


def setting_of(spec: str) -> str:
    return spec.rpartition("=")[2]


def what_changed(variants: Iterable[Specs], kept: Collection[tuple[str, Specs]]) -> dict[Specs, list[str]]:
    """The SPECs that each variant is a trial of. `kept` has the search's steps, each with the variant it led to."""
    stands = {variant for _, variant in kept} | {Specs()}
    replaced = {(loop_of(spec), stand - {spec}) for stand in stands for spec in stand}
    reached: dict[Specs, set[str]] = defaultdict(set)
    for spec, variant in kept:
        reached[variant].add(spec)
    return {
        whole: sorted(
            reached.get(whole)
            or [spec for spec in whole if whole - {spec} in stands]
            or [spec for spec in whole if (loop_of(spec), whole - {spec}) in replaced]
        )
        for whole in variants
    }


def trials_by_loop(result: Result) -> dict[str, dict[str, list[Variant]]]:
    """By loop, then by setting: a trial alone first, then the nearest miss. The best counts for all its SPECs."""
    variants = sorted(result.variants, key=lambda each: (len(each.perforations) > 1, nearest_miss(each)))
    specs = {each.id: Specs(each.perforations) for each in variants}
    kept = [(step.perforation, specs[step.variant]) for step in result.steps if step.action == "kept"]
    changed = what_changed(specs.values(), kept)
    loops: dict[str, dict[str, list[Variant]]] = {each.loop: {} for each in result.candidates}
    for variant in variants:
        for spec in variant.perforations if variant.id == result.best else changed[specs[variant.id]]:
            loops.setdefault(loop_of(spec), {}).setdefault(setting_of(spec), []).append(variant)
    return loops
