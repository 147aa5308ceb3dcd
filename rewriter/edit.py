"""Turns perforations into edited files: each target's splices, and the macros that they use at the top of its file."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from looppunch.rewriter.catalog import Catalog, Target
from looppunch.rewriter.emit.assembly import assemble, statements_braced
from looppunch.rewriter.emit.edited_file import edited_text
from looppunch.rewriter.emit.line_numbers import LineUses
from looppunch.rewriter.emit.parts import Parts
from looppunch.rewriter.emit.preamble import with_records
from looppunch.rewriter.emit.splice import Splice
from looppunch.rewriter.emit.templates import render
from looppunch.rewriter.errors import SpecError
from looppunch.rewriter.frontend.source import Source, read_source
from looppunch.rewriter.transforms.registry import REPAIRS, STRATEGIES, emit_repairs
from looppunch.rewriter.transforms.repair import Frame
from looppunch.rewriter.transforms.spec import Perforation

_MACRO = re.compile(r"LOOPPUNCH_[A-Z_]+")


def rewrite(catalog: Catalog, perforations: Sequence[Perforation]) -> dict[str, bytes]:
    """Return the new bytes of each file that the perforations change."""
    edited = {}
    for path, chosen in by_file(catalog, perforations).items():
        file = FileEdit(catalog, path)
        splices = file.assemble_all({each.target: file.static_parts(each) for each in chosen})
        tags = {catalog.shape(each.target).keyword: catalog.targets[each.target].tag for each in chosen}
        edited[path] = file.finish(splices, tags)
    return edited


def describe(catalog: Catalog, perforation: Perforation) -> str:
    """Return in plain words what an edit does, as its comment has it."""
    perforation = catalog.check(perforation)
    target = catalog.targets[perforation.target]
    repairs = (REPAIRS[name].words(target.analysis.findings[name]) for name in perforation.repairs)
    return " and ".join([*perforation.strategy_words, *repairs])


def by_file(catalog: Catalog, perforations: Iterable[Perforation]) -> dict[str, list[Perforation]]:
    """Check the perforations, and return each file's in the order of their targets."""
    chosen: dict[str, Perforation] = {}
    for perforation in map(catalog.check, perforations):
        if chosen.setdefault(perforation.target, perforation) != perforation:
            raise SpecError(f"{perforation.target} is given two settings; a variant has one for each loop")
    files: dict[str, list[Perforation]] = {}
    for name in filter(chosen.__contains__, catalog.targets):
        files.setdefault(catalog.targets[name].file, []).append(chosen[name])
    return files


class FileEdit:
    """The making of one edited file. `preamble` collects the blocks for its top; equal ones are written once."""

    def __init__(self, catalog: Catalog, path: str) -> None:
        self.catalog, self.preamble, self.settings = catalog, list[str](), dict[str, dict[str, Any]]()
        self.source, self.line_uses = _read(path, catalog.sources[path], catalog.line_macros)

    def static_parts(self, perforation: Perforation, suffix: str = "") -> Parts:
        """Return a perforation's edit. `suffix` keeps the macros apart where a file holds several for one target."""
        target, strategy = self.catalog.targets[perforation.target], STRATEGIES[perforation.strategy]
        where = (target.macro or target.function).encode("ascii", "replace").decode()
        rule = render(strategy.template, tag=target.tag + suffix, rate=perforation.amount)
        if not perforation.ignores_strategy:
            self.settings[rule.setting["name"]] = {**rule.setting, "where": where}
        threshold = render(
            "repairs/threshold.c.j2", tag=target.tag + suffix, thousandths=perforation.thousandths
        ).setting
        if perforation.threshold is not None:
            self.settings[threshold["name"]] = {**threshold, "where": where}
        parts = self.repair_parts(target, perforation.repairs, rule, target.variable("k"), threshold["name"])
        words = re.sub(r"(?<=\*)/|(?<=/)\*", r" \g<0>", describe(self.catalog, perforation))
        if any(REPAIRS[name].replaces_strategy for name in perforation.repairs):
            return parts.labelled(perforation.setting, words)
        form = strategy.form(self.catalog.shape(target.id), perforation.rate, guard=parts.needs_guard)
        variables = {"rule": rule, "rate": perforation.amount, "needs_count": strategy.needs_count, **context(target)}
        return parts.with_form(form, perforation.setting, words, **variables)

    def repair_parts(
        self,
        target: Target,
        repairs: tuple[str, ...],
        rule: Any,
        begun: str,
        threshold: str,
        *,
        switchable: bool = False,
    ) -> Parts:
        """Return what repairs add to an edit, and put the macros that they use in the preamble."""
        counts = context(target)["counts"] if target.counted else None
        shape, macros = self.catalog.shape(target.id), render("repairs/macros.c.j2")
        frame = Frame(repairs, shape, self.source, target.variable, rule, begun, counts, threshold, switchable)
        parts = emit_repairs(frame, target.analysis.findings)
        lines = [
            *parts.declarations,
            *parts.before,
            *parts.top,
            *parts.after,
            *(splice.text for splice in parts.splices),
        ]
        self.preamble += [getattr(macros, name) for name in _MACRO.findall("\n".join(lines)) if hasattr(macros, name)]
        return parts

    def assemble(self, target: str, parts: Parts) -> list[Splice]:
        shape = self.catalog.shape(target)
        return assemble(self.source, shape, parts, inline=self.line_uses.share_a_line(shape))

    def assemble_all(self, edits: Mapping[str, Parts]) -> list[Splice]:
        """Return the splices for all of a file's edits, which share braces where they can."""
        shapes = [(self.catalog.shape(target), parts) for target, parts in edits.items()]
        loops = [(shape, parts, self.line_uses.share_a_line(shape)) for shape, parts in shapes]
        source, braced = self.source, set[int]()
        for shape, parts, inline in loops:
            braced |= statements_braced(source, shape, parts, inline=inline)
        return [
            s for shape, parts, inline in loops for s in assemble(source, shape, parts, inline=inline, braced=braced)
        ]

    def finish(self, splices: list[Splice], tags: Mapping[int, str] | None = None) -> bytes:
        """Return the file with the splices and the preamble.

        With the `tags` of the edited loops, by their keywords' offsets, the preamble ends in an undo record.
        """
        source, top = self.source, _top(self.source)
        lines = self.line_uses.directives([Splice(top, top, "\n"), *splices])
        rest, records = edited_text(source, top, splices, lines, tags)
        blocks = [block.strip("\n") for block in dict.fromkeys(self.preamble)]
        used = set(_MACRO.findall("\n".join([*blocks, *(splice.text for splice in splices)])))
        variables = {"used": used, "blocks": blocks, "settings": list(self.settings.values()), "undoable": bool(tags)}
        preamble = str(render("preamble.c.j2", **variables)).rstrip("\n")
        preamble = with_records(preamble, records) if tags else preamble
        return (source.text[:top] + f"{preamble}\n\n".replace("\n", source.newline_at(top)) + rest).encode("latin-1")


def context(target: Target) -> dict[str, Any]:
    """Return the variables that every form's template gets."""
    variables = {"shape": target.shape, "count": target.shape and target.shape.count, "name": target.variable}
    return {**variables, "counts": render("counts.c.j2", **variables)}


@lru_cache(maxsize=32)
def _read(path: str, data: bytes, macros: frozenset[str]) -> tuple[Source, LineUses]:
    source = read_source(path, data)
    return source, LineUses(source, macros)


def _top(source: Source) -> int:
    """Return where the preamble goes: after the comments that open the file, if a blank line sets them apart."""
    top, first = source.line_starts[0], source.starts[0]
    comments = [comment for comment in source.comments if comment.start < first]
    for comment, after in zip(comments, [*(comment.start for comment in comments[1:]), first], strict=False):
        if source.line_of(after) > source.line_of(comment.end) + 1:
            top = source.line_start(after)
    return top
