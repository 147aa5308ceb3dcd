"""Fills in the template of a loop's form, and adds what its repairs ask for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from looppunch.rewriter import forms, hook
from looppunch.rewriter.assembly import Parts
from looppunch.rewriter.catalog import Catalog, Entry
from looppunch.rewriter.rendering import exports, render
from looppunch.rewriter.source import Source
from looppunch.rewriter.spec import Perforation

_LISTS = ("counters", "declarations", "before", "top", "after")
_CLAUSES = ("scope", "start", "bound", "condition", "step", "guard")


@dataclass(frozen=True)
class Emitted:
    parts: Parts
    preamble: tuple[str, ...]  # directives for the top of the file


def namer(entry: Entry) -> Callable[[str], str]:
    """Makes the names of a loop's variables. The line keeps those of nested loops apart."""
    return lambda word: f"looppunch_{word}_{entry.suffix}"


def kind_of(perforation: Perforation) -> str:
    """The strategy as the templates know it: `once` is a cap of one, and a stride has two kinds."""
    if perforation.strategy == "stride" and not forms.keeps_one_in(perforation.rate):
        return "skip-every"
    return "cap" if perforation.strategy == "once" else perforation.strategy


def emit(catalog: Catalog, source: Source, perforation: Perforation, variant: str = "") -> Emitted:
    """`variant` keeps the macros apart when a file holds several edits of one loop."""
    entry = catalog.entries[perforation.loop]
    shape, rate = entry.shape, perforation.rate
    assert shape is not None
    context: dict[str, Any] = {
        "shape": shape,
        "count": shape.count,
        "name": namer(entry),
        "tag": entry.tag + variant,
        "kind": kind_of(perforation),
        "rate": rate or 1,
    }
    context["counts"] = counts = exports("counts.c.j2", **context)
    context["rule"] = rule = exports("rules.c.j2", **context)
    additions = hook.Additions()
    if perforation.repairs:
        total = counts.total() if shape.count else None
        name, kind = namer(entry), kind_of(perforation)
        kept, stride = None if kind == "random" else rule.kept, rule.stride if kind == "stride" else None
        frame = hook.Frame(perforation.repairs, shape, source, name, name("k"), total, rule.skips, kept, stride)
        additions = hook.repairs().emit(entry.findings, frame)
    form = forms.choose(
        shape, perforation.strategy, rate, guard=bool(additions.guard or additions.skipped or additions.flag)
    )
    parts = fill_parts(f"forms/{form}.c.j2", perforation.setting, additions=additions, **context)
    where = entry.loop.macro or entry.loop.function
    settings = render("settings.c.j2", where=where.encode("ascii", "replace").decode(), line=entry.loop.line, **context)
    return Emitted(parts, (settings, *additions.preamble))


def fill_parts(template: str, label: str, additions: hook.Additions, **context: object) -> Parts:
    """A form's template sets a variable for each part of the edit, with one statement a line."""
    slots = exports(template, additions=additions, **context)
    parts = Parts(exports("block.c.j2").label(label), takes_init=getattr(slots, "takes_init", False))
    for name in _LISTS:
        getattr(parts, name).extend(filter(None, map(str.strip, getattr(slots, name, "").split("\n"))))
    for name in _CLAUSES:
        separator = "\n" if name == "step" else " "
        setattr(parts, name, separator.join(filter(None, map(str.strip, getattr(slots, name, "").split("\n")))) or None)
    parts.declarations += additions.declarations
    parts.before[:0] = additions.before
    parts.top += additions.top
    parts.after += additions.after
    parts.splices += additions.splices
    return parts
