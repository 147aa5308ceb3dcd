"""Turns perforations into edited files: each target's splices, and the macros that they use at the top of its file."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from looppunch.rewriter.catalog import Catalog, Target
from looppunch.rewriter.emit.assembly import assemble, first_in_function, needs_block_to_declare, statements_braced
from looppunch.rewriter.emit.branches import overridden
from looppunch.rewriter.emit.edited_file import edited_text
from looppunch.rewriter.emit.line_numbers import LineUses
from looppunch.rewriter.emit.parts import Parts
from looppunch.rewriter.emit.preamble import with_records
from looppunch.rewriter.emit.splice import Splice
from looppunch.rewriter.emit.templates import render
from looppunch.rewriter.emit.undo import CALLER_LABEL, COUNTER_LABEL
from looppunch.rewriter.errors import Refused, SpecError
from looppunch.rewriter.frontend.definitions import opening_brace
from looppunch.rewriter.frontend.source import Source, read_source
from looppunch.rewriter.transforms.registry import REPAIRS, STRATEGIES, emit_repairs
from looppunch.rewriter.transforms.repair import Frame
from looppunch.rewriter.transforms.spec import Perforation

_MACRO = re.compile(r"LOOPPUNCH_[A-Z_]+")
_LONG_LOOP = 12  # lines; a block indents them all, and so puts them all in the diff


def rewrite(catalog: Catalog, perforations: Sequence[Perforation]) -> dict[str, bytes]:
    """Return the new bytes of each file that the perforations change."""
    edited, files = {}, by_file(catalog, perforations)
    callers = callers_by_file(catalog, (each.caller for each in perforations))
    for path in files | callers:
        file, chosen = FileEdit(catalog, path), files.get(path, [])
        edits = {each.target: file.static_parts(each) for each in chosen if not each.is_of_branch}
        tops = file.count_calls(callers.get(path, []))
        tops += filter(None, (file.hoist_counters(target, parts) for target, parts in edits.items()))
        branches = [splice for each in chosen if each.is_of_branch for splice in file.static_branch(each)]
        tags = {catalog.keyword(each.target): catalog.targets[each.target].tag for each in chosen}
        edited[path] = file.finish(file.assemble_all(edits) + tops + branches, tags | {s.owner: "TOP" for s in tops})
    return edited


def describe(catalog: Catalog, perforation: Perforation) -> str:
    """Return in plain words what an edit does, as its comment has it."""
    perforation = catalog.check(perforation)
    target = catalog.targets[perforation.target]
    repairs = (REPAIRS[name].words(target.analysis.findings[name]) for name in perforation.repairs)
    return " and ".join([perforation.strategy_words, *repairs])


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


def callers_by_file(catalog: Catalog, callers: Iterable[str | None]) -> dict[str, list[str]]:
    """Return the functions whose calls each file must count."""
    files: dict[str, list[str]] = {}
    for name in sorted(set(filter(None, callers))):
        if isinstance(start := catalog.function_start(name), str):
            raise Refused(start)
        files.setdefault(start[0], []).append(name)
    return files


class FileEdit:
    """The making of one edited file. `preamble` collects the blocks for its top; equal ones are written once."""

    def __init__(self, catalog: Catalog, path: str) -> None:
        self.catalog, self.preamble, self.settings = catalog, list[str](), dict[str, dict[str, Any]]()
        self.source, self.line_uses = _read(path, catalog.sources[path], catalog.line_macros)

    def static_parts(self, perforation: Perforation, suffix: str = "") -> Parts:
        """Return a perforation's edit. `suffix` keeps the macros apart where a file holds several for one target."""
        target, strategy = self.catalog.targets[perforation.target], STRATEGIES[perforation.strategy]
        where = _where(target)
        rule = render(strategy.template, tag=target.tag + suffix, rate=perforation.amount)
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
        calls = self.calls_of(perforation.caller) if perforation.caller else ""
        form = strategy.form(self.catalog.shape(target.id), perforation.rate, guard=bool(parts.needs_guard or calls))
        variables = {"rule": rule, "rate": perforation.amount, "needs_count": strategy.needs_count, **context(target)}
        return parts.with_form(form, perforation.setting, words, calls=calls, **variables)

    def static_branch(self, perforation: Perforation) -> list[Splice]:
        """Return the edit of an `if`."""
        target, strategy = self.catalog.targets[perforation.target], STRATEGIES[perforation.strategy]
        setting = render(strategy.template, tag=target.tag).setting
        self.settings[setting["name"]] = {**setting, "where": _where(target)}
        label = render("block.c.j2").label(perforation.setting, strategy.description)
        return self.override(target.id, {bool(strategy.condition_value): setting["name"]}, label)

    def override(self, target: str, tests: Mapping[bool, str], label: str) -> list[Splice]:
        """Return the splices that give an `if`'s condition each value while its C test holds."""
        branch, line_of = self.catalog.branch(target), self.source.line_of
        inline = not self.line_uses.lines.isdisjoint(range(line_of(branch.keyword), line_of(branch.condition.end) + 1))
        return overridden(self.source, branch, tests, label, inline=inline)

    def calls_of(self, function: str) -> str:
        """Return the variable that counts a function's calls under way, and define it in the preamble."""
        text = render("callers.c.j2")
        self.preamble.append(text.counter(function))
        return str(text.calls(function))

    def count_calls(self, functions: Sequence[str]) -> list[Splice]:
        """Return the splices with which this file's functions count their calls."""
        text, splices = render("callers.c.j2"), []
        for name in functions:
            start = self.catalog.function_start(name)
            assert not isinstance(start, str)
            lines = [render("block.c.j2").label(CALLER_LABEL, text.words), text.entry(name)]
            splices.append(first_in_function(self.source, start[1], lines, owner=start[1] - 1))
            self.calls_of(name)
            self.preamble.append(text.counting)
        return splices

    def hoist_counters(self, name: str, parts: Parts) -> Splice | None:
        """Move a long loop's counters out of `parts` to its function's top, where they would need a block around it."""
        target, shape, text = self.catalog.targets[name], self.catalog.shape(name), render("block.c.j2")
        is_long = target.end_line - target.line >= _LONG_LOOP and not target.macro
        if not is_long or not parts.counters or parts.declarations or not needs_block_to_declare(self.source, shape):
            return None
        source, keyword = self.source, target.mark[1]
        brace = opening_brace(source, target.function, keyword)
        if brace is None or source.groups_of(brace) != source.groups_of(keyword):
            return None
        if shape.after_openmp or "pragma" in source.words[brace:keyword]:  # in this build, or in another
            return None
        lines = [text.label(COUNTER_LABEL, text.hoisted), *map(text.counter, parts.counters)]
        parts.counters, parts.before = [], [*map(text.reset, parts.counters), *parts.before]
        return first_in_function(source, source.ends[brace], lines, owner=shape.keyword - 1)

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


def _where(target: Target) -> str:
    return (target.macro or target.function).encode("ascii", "replace").decode()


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
