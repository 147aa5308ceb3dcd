"""`+fill`: after the loop, give the skipped iterations' places values from their computed neighbours.

A store can be filled if every iteration makes it, and if its place, the inner loops and the conditions around it can
all be worked out again from k alone. The loop itself is not touched, so it keeps its real stride.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from looppunch.rewriter.analysis.evaluation import BYTE
from looppunch.rewriter.analysis.lines import at_line
from looppunch.rewriter.analysis.shape import agreed
from looppunch.rewriter.analysis.site import Site
from looppunch.rewriter.analysis.terms import placeholder
from looppunch.rewriter.analysis.tracing import Start, Trace
from looppunch.rewriter.emit.parts import Parts
from looppunch.rewriter.transforms.repair import Frame, Repair, untraced
from looppunch.rewriter.transforms.repairs.fill_hazards import why_unfillable
from looppunch.rewriter.transforms.repairs.patches import Patch, fillable_stores, for_all_types, patches_of

MAX_CELLS = 64


@dataclass(frozen=True)
class Filling:
    """The patches for one type have rows of bytes. Where the type differs between a loop's uses, the others serve."""

    patches: tuple[Patch, ...]
    starts: tuple[Start, ...]
    cell_by_cell: tuple[Patch, ...]
    with_any_rows: tuple[Patch, ...]  # for copying


class Fill(Repair):
    name = "fill"
    summary = "skipped elements are interpolated"
    template = "repairs/fill.c.j2"
    needs_neighbours = extrapolates = True
    interpolates = True

    @staticmethod
    def find(site: Site, trace: Trace | None) -> Filling | str:
        if trace is None:
            return untraced(site)
        stores = fillable_stores(trace)
        if reason := why_unfillable(trace, stores):
            return reason
        patches = patches_of(trace, stores, lambda kind: kind.name == BYTE.name)
        if sum(len(patch.cells) for patch in patches) > MAX_CELLS:
            return at_line(site, stores[-1].at, f"each iteration stores to more than {MAX_CELLS} places")
        texts = [t for p in patches for t in (p.length, *(c.place for c in p.cells), *(v.text for v in p.levels)) if t]
        if taken := re.search(r"\blp_(?:at\d*|lo|hi|by|left|to|block|[abinuv])\b", site.source.text + "".join(texts)):
            line = site.source.line_of(min(taken.start(), len(site.source.text) - 1))
            return f"the code uses the name `{taken[0]}`, which a fill needs for itself (line {line})"
        starts = tuple(start for start in trace.starts if placeholder(start.word) in "".join(texts))
        cell_by_cell = patches_of(trace, stores, lambda _: False)
        return Filling(patches, starts, cell_by_cell, patches_of(trace, stores, lambda kind: kind.is_number))

    def merge(self, findings: Sequence[Filling]) -> Filling | None:
        if agreed((each.patches, each.starts) for each in findings):
            return findings[0]
        patches = for_all_types([each.cell_by_cell for each in findings])
        rows = None if self.interpolates else for_all_types([each.with_any_rows for each in findings])
        is_common = patches and len({each.starts for each in findings}) == 1
        return replace(findings[0], patches=rows or patches) if patches and is_common else None

    def words(self, found: object) -> str:
        return "interpolates the rest" if self.interpolates else "copies the nearest into the rest"

    def emit(self, found: Filling, frame: Frame, parts: Parts) -> None:
        def named(word: str, k: str) -> str:
            return k if word == "at" else f"lp_{word}" if re.fullmatch(r"at\d+", word) else frame.name(word)

        def at(text: str, k: str) -> str:
            return re.sub(placeholder(r"(\w+)"), lambda match: named(match[1], k), text)

        variables = {"linear": self.interpolates, "at": at, "placeholder": placeholder}
        rendered = self.render(frame, parts, patches=found.patches, starts=found.starts, **variables)
        # A switchable tree holds both fills, which share their variables.
        parts.add(rendered, ["after"] if self.replaces in frame.repairs else ["declarations", "before", "after"])
