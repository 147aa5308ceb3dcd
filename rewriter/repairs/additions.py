"""Renders findings as what they add to an edit. A template sets one variable for each slot that it fills."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from looppunch.rewriter.hook import Additions, Frame
from looppunch.rewriter.rendering import exports
from looppunch.rewriter.repairs.fill import Fill
from looppunch.rewriter.repairs.reuse import NAME, Part
from looppunch.rewriter.repairs.scale import Scale
from looppunch.rewriter.splice import Splice, in_define

_SLOTS = ("declarations", "before", "top", "skipped", "after")
_HOLE = re.compile("\1(\\w+)\2")
_LITERALS = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*["]""")


def additions(
    frame: Frame, fill: Fill | None, scale: Scale | None, parts: tuple[Part, ...] | None, carried: tuple[str, ...]
) -> Additions:
    """The findings are those of the frame's repairs."""
    shape, count = frame.shape, frame.shape.count
    visits = bool(fill or scale) and not (count and not shape.exits and (count.start or count.proven))
    context = {"frame": frame, "name": frame.name, "visits": visits}
    counts = bool(fill or count or (scale and scale.sums))
    modules = [exports("repairs/trips.c.j2", carried=carried, counts=counts, **context)] if fill or scale else []
    slots = {slot: [line for module in modules for line in _lines(module, slot)] for slot in _SLOTS}
    splices: list[Splice] = []

    def add(module: Any, wanted: Iterable[str] = _SLOTS) -> None:
        for slot in wanted:
            slots[slot] += _lines(module, slot)

    if scale:
        order = sorted(range(len(scale.sums)), key=lambda n: scale.sums[n].tally is None)
        module = exports("repairs/scale.c.j2", scale=scale, order=order, on=_on(frame, "scale"), **context)
        splices += _scale_splices(scale, module)
        add(module)
    for position, repair in enumerate(name for name in frame.repairs if name.startswith("fill")):
        assert fill is not None
        add(_fill(frame, fill, repair, context), ["after"] if position else _SLOTS)
    if parts:
        module = exports("repairs/reuse.c.j2", parts=parts, placeholder=NAME, **context)
        for n, part in enumerate(parts, 1):
            indent = frame.source.indent_at(part.at.start)
            gap = "\n" if frame.source.leads_line(part.at.start) and not in_define(frame.source, part.at.start) else " "
            opening, closing = (text.replace("\n", gap) for text in (module.opening(n, part), module.closing(n, part)))
            splices.append(Splice(part.at.start, part.at.start, opening))
            splices.insert(0, Splice(part.at.end, part.at.end, closing, closes=True, indent=indent))
        add(module)
    text = "".join([*(line for lines in slots.values() for line in lines), *(splice.text for splice in splices)])
    macros = exports("repairs/macros.c.j2")
    used = [name for name in dict.fromkeys(re.findall(r"LOOPPUNCH_[A-Z_]+", text)) if hasattr(macros, name)]
    return Additions(
        declarations=slots["declarations"],
        before=slots["before"],
        top=slots["top"],
        skipped=slots["skipped"],
        after=slots["after"],
        guard=visits,
        flag=frame.name("skip") if parts else None,
        splices=splices,
        preamble=[getattr(macros, name) for name in used],
    )


def _on(frame: Frame, repair: str) -> str:
    return frame.switch(repair) if frame.switch else "LOOPPUNCH_ON"


def _fill(frame: Frame, fill: Fill, repair: str, context: dict[str, Any]) -> Any:
    def at(text: str, k: str) -> str:
        return _HOLE.sub(lambda match: k if match[1] == "at" else frame.name(match[1]), text)

    return exports(
        "repairs/fill.c.j2",
        fill=fill,
        linear=repair == "fill",
        on=_on(frame, repair),
        at=at,
        blends=[cell.blend for patch in fill.patches for cell in patch.cells],
        counters=sorted({level.word for patch in fill.patches for level in patch.levels if level.word}),
        **context,
    )


def _scale_splices(scale: Scale, module: Any) -> Iterator[Splice]:
    """Nested loops may each scale one addition, so it is only ever wrapped, or changed in a way that both agree on."""
    for n, total in enumerate(scale.sums):
        for at in total.additions:
            yield from _wrapped(at.start, at.end, f"({module.note(n)} ")
    for cell in scale.cells:
        weight, (start, end) = module.weight(cell), (cell.whole.start, cell.whole.end)
        for at in cell.amounts:
            yield from _wrapped(at.start, at.end, f"{weight} * (")
        if not cell.amounts:
            text = cell.whole.text
            if text.endswith(("++", "--")):
                yield Splice(end - 2, end, f" {text[-1]}= 1")
            else:
                yield from (Splice(start, start + 2, ""), Splice(end - 1, end, f"{text[-1]} {text[0]}= 1"))
            yield Splice(end, end, f" * {weight}", closes=True)


def _wrapped(start: int, end: int, opening: str) -> tuple[Splice, Splice]:
    return Splice(start, start, opening), Splice(end, end, ")", closes=True)


def _lines(module: Any, slot: str) -> Iterator[str]:
    """A slot's lines, indented by the braces that are open."""
    depth = 0
    for line in filter(None, map(str.strip, getattr(module, slot, "").split("\n"))):
        yield "    " * (depth - line.startswith("}")) + line
        code = _LITERALS.sub("", line)
        depth += code.count("{") - code.count("}")
