"""Repairs make up for what skipped iterations leave undone. These are the three functions that `hook` describes.

`tracing` runs an iteration symbolically; `fill` and `scale` read its trace, and `reuse` reads the tree. What they
find is plain text, which `additions` puts into the templates.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from looppunch.rewriter.forms import CAPS
from looppunch.rewriter.hook import Additions, Frame, Study
from looppunch.rewriter.repairs.additions import additions
from looppunch.rewriter.repairs.carrying import find_carried
from looppunch.rewriter.repairs.fill import Fill, find_fill
from looppunch.rewriter.repairs.reuse import Part, find_reuse
from looppunch.rewriter.repairs.scale import Scale, find_scale
from looppunch.rewriter.repairs.tracing import trace
from looppunch.rewriter.shape import Shape


@dataclass(frozen=True)
class Findings:
    fill: Fill | None
    scale: Scale | None
    reuse: tuple[Part, ...] | None
    carried: tuple[str, ...]


def analyse(study: Study) -> Findings | None:
    shape = study.shape
    if shape.unskippable or shape.empty or (shape.parallel and not _ends_on_one_thread(study)):
        return None
    traced, carried = trace(study), find_carried(study)
    excerpts = (study.site.excerpt(statement, statement=True) for statement in carried)
    return Findings(
        fill=find_fill(study, traced) if traced else None,
        scale=find_scale(study, traced, carried) if traced else None,
        reuse=find_reuse(study),
        carried=tuple(excerpt.text for excerpt in excerpts if excerpt),
    )


def offers(findings: Sequence[Findings], shape: Shape, strategy: str) -> list[tuple[str, ...]]:
    if strategy in CAPS and not shape.count:
        return []  # the loop is left, and how long it would have gone on is not known
    fills: list[tuple[str, ...]] = [("fill",), ("fill-nearest",)] if _agreed(findings, "fill") else []
    scales = [(*fill, "scale") for fill in [(), *fills]] if _agreed(findings, "scale") else []
    return [*fills, *scales, *([("reuse",)] if _agreed(findings, "reuse") else [])]


def emit(findings: Sequence[Findings], frame: Frame) -> Additions:
    wanted = {repair.partition("-")[0] for repair in frame.repairs}
    fill, scale, reuse = (_agreed(findings, name) if name in wanted else None for name in ("fill", "scale", "reuse"))
    return additions(frame, fill, scale, reuse, _agreed(findings, "carried") or ())


def _agreed(findings: Sequence[Findings], repair: str) -> Any:
    """One edit serves all of a loop's sites, so they must all call for the same."""
    first, *others = (getattr(found, repair) for found in findings)
    return first if all(other == first for other in others) else None


def _ends_on_one_thread(study: Study) -> bool:
    """After a bare `omp for`, every thread of the team would make the repair."""
    function = study.site.function
    pragmas = function.program.stream.pragmas.get(function.syntax.position(study.site.node), ())
    words = {word for pragma in pragmas for word in pragma.replace("(", " ").split()}
    return "parallel" in words or ("simd" in words and "for" not in words)
