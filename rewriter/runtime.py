"""Edits whose strategy and rate are chosen at run time. They skip exactly what the static edits would."""

from looppunch.rewriter.catalog import Catalog, Target
from looppunch.rewriter.edit import context
from looppunch.rewriter.emit.parts import Parts
from looppunch.rewriter.emit.templates import render
from looppunch.rewriter.transforms.registry import STRATEGIES
from looppunch.rewriter.transforms.spec import Perforation


def runtime_setting(perforation: Perforation) -> tuple[int, int, int] | None:
    """Return a setting as the C code reads it (rule, numerator, denominator), or None if no rule imitates it."""
    rule = STRATEGIES[perforation.strategy].runtime_rule_at(perforation.rate)
    return (rule.value, *perforation.amount.as_integer_ratio()) if rule else None


def runtime_strategies(catalog: Catalog, target: Target) -> list[str]:
    """Return the target's strategies that a run-time guard can imitate."""
    if target.file in catalog.fragments:
        return []  # a file that is included inside a function has no place for the run-time code
    imitated = (STRATEGIES[name] for name in target.strategies if STRATEGIES[name].runtime_rule)
    return [each.name for each in imitated if not (target.shape and each.refusal(target.shape, guard=True))]


def runtime_parts(catalog: Catalog, target: Target, label: str, repairs: Parts, tally: str | None = None) -> Parts:
    """Return the guard. `tally` names the variable that counts for the loop, where that is declared further out."""
    strategies = [STRATEGIES[name] for name in runtime_strategies(catalog, target)]
    variables = {
        "tag": target.tag.lower(),
        "tally": tally,
        "needs_count": any(each.needs_count for each in strategies),
    }
    return repairs.with_form("dynamic", render("block.c.j2").label(label, ""), **variables, **context(target))
