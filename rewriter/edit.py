"""Turns perforations into edited files: each target's splices, and the macros that they use at the top of its file."""

import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from looppunch.rewriter.analyses import UnitText
from looppunch.rewriter.catalog import Catalog, Target
from looppunch.rewriter.emit.assembly import assemble, first_in_block, statements_braced
from looppunch.rewriter.emit.branches import overridden
from looppunch.rewriter.emit.edited_file import undoable_text
from looppunch.rewriter.emit.hoisting import hoist
from looppunch.rewriter.emit.line_numbers import LineUses
from looppunch.rewriter.emit.parts import Parts
from looppunch.rewriter.emit.preamble import preamble_start, with_helpers, with_records
from looppunch.rewriter.emit.splice import Splice, apply
from looppunch.rewriter.emit.templates import render
from looppunch.rewriter.emit.undo import CALLER_LABEL, COUNTER_LABEL
from looppunch.rewriter.errors import Refused, SpecError
from looppunch.rewriter.frontend.definitions import opening_brace
from looppunch.rewriter.frontend.source import Source, is_name, read_source
from looppunch.rewriter.transforms.registry import REPAIRS, STRATEGIES, emit_repairs
from looppunch.rewriter.transforms.repair import Frame
from looppunch.rewriter.transforms.spec import Perforation


def rewrite(catalog: Catalog, perforations: Sequence[Perforation]) -> dict[str, bytes]:
    """Return the new bytes of each file that the perforations change."""
    return edit_files(catalog, perforations, lambda path: FileEdit(catalog, path))


def edit_files(
    catalog: Catalog, perforations: Sequence[Perforation], open_file: Callable[[str], "FileEdit"]
) -> dict[str, bytes]:
    edited, files = {}, by_file(catalog, perforations)
    counted = {(catalog.counted_caller(each), path) for path, chosen in files.items() for each in chosen}
    callers = callers_by_file(catalog, (name for name, _ in counted))
    counted |= {(name, path) for path, names in callers.items() for name in names}
    for path in files | callers:
        file, chosen = open_file(path), files.get(path, [])
        file.sharers = {name: {other for one, other in counted if one == name} - {path} for name, _ in counted}
        edits = {each.target: file.static_parts(each) for each in chosen if not each.is_of_branch}
        tops = file.count_calls(callers.get(path, [])) + file.hoist_variables(edits)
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
    catalog.check_together(chosen.values())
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

    plain = False  # the templates' macros will be replaced by their numbers

    def __init__(self, catalog: Catalog, path: str) -> None:
        self.catalog, self.preamble, self.settings = catalog, list[str](), dict[str, dict[str, Any]]()
        self.source, self.line_uses = _read(path, catalog.sources[path], catalog.line_macros)
        self.counted: dict[str, bool] = {}  # the functions whose count of calls it uses, and whether it keeps that
        self.sharers: dict[str | None, set[str]] = {}  # for each, the other files that use it, if they are known

    def label(self, setting: str, words: str) -> str:
        """Return an edit's comment."""
        return str(render("block.c.j2").label(setting, commented(words)))

    def static_parts(self, perforation: Perforation, suffix: str = "") -> Parts:
        """Return a perforation's edit. `suffix` keeps the macros apart where a file holds several for one target."""
        target, strategy = self.catalog.targets[perforation.target], STRATEGIES[perforation.strategy]
        shape, rate = self.catalog.shape(target.id), perforation.rate
        given = {"plain": self.plain, "may_call": self.plain and self.is_at_file_scope(target)}
        rule = render(strategy.template, tag=target.tag + suffix, rate=perforation.amount, **given)
        self.settings[rule.setting["name"]] = {**rule.setting, "where": _where(target)}
        parts = self.repair_parts(target, perforation.repairs, rule, target.variable("k"))
        calls = self.calls_of(caller) if (caller := self.catalog.counted_caller(perforation)) else ""
        form = strategy.form(shape, rate, guard=bool(parts.needs_guard or calls))
        if form != "guard" and (vector := strategy.vector_form(shape, rate)) and self._may_be_vectorised(target):
            form = vector
        variables = {"rule": rule, "rate": perforation.amount, "needs_count": strategy.needs_count, "calls": calls}
        label = self.label(perforation.setting, describe(self.catalog, perforation))
        return parts.with_form(form, label, **variables, **self.form_variables(target), **context(target))

    def form_variables(self, target: Target) -> dict[str, Any]:
        """Return what the forms ask of the written loop."""
        shape, words = self.catalog.shape(target.id), self.body_words(target)
        uses = [at for at, word in enumerate(words) if shape.count and word == shape.count.index]
        may_be_hidden = any(is_name(words[at - 1]) or words[at + 1 : at + 2] in (["="], [","]) for at in uses)
        is_braced = bool(shape.body and shape.body.inside and shape.body.end)
        return {"plain": self.plain, "declares_in_body": is_braced and not may_be_hidden}

    def body_words(self, target: Target) -> list[str]:
        """Return the written tokens of a loop's body, or none if a macro hides its end."""
        body, token_at = self.catalog.shape(target.id).body, self.source.token_at
        return (
            self.source.words[token_at(body.after_header - 1) + 1 : token_at(body.end - 1) + 1]
            if body and body.end
            else []
        )

    def _may_be_vectorised(self, target: Target) -> bool:
        """Whether it has one exit, uses its index, and holds no loop but those that can be unrolled."""
        shape = self.catalog.shape(target.id)
        inner = (each.shape for each in self.catalog.loops.values() if each.parent == target.id)
        uses_index = shape.count and {shape.count.index, shape.count.index.strip("()")} & {*self.body_words(target)}
        is_simple = uses_index and not (shape.exits or shape.calls_out)
        return bool(is_simple) and all(each and each.count and each.count.constant for each in inner)

    def static_branch(self, perforation: Perforation) -> list[Splice]:
        """Return the edit of an `if`."""
        target, strategy = self.catalog.targets[perforation.target], STRATEGIES[perforation.strategy]
        setting = render(strategy.template, tag=target.tag).setting
        self.settings[setting["name"]] = {**setting, "where": _where(target)}
        label = self.label(perforation.setting, strategy.description)
        return self.override(target.id, {bool(strategy.condition_value): setting["name"]}, label)

    def override(self, target: str, tests: Mapping[bool, str], label: str) -> list[Splice]:
        """Return the splices that give an `if`'s condition each value while its C test holds."""
        branch, line_of = self.catalog.branch(target), self.source.line_of
        inline = not self.line_uses.lines.isdisjoint(range(line_of(branch.keyword), line_of(branch.condition.end) + 1))
        return overridden(self.source, branch, tests, label, inline=inline)

    def calls_of(self, function: str) -> str:
        """Return the variable that counts a function's calls under way, and have the file define it."""
        self.counted.setdefault(function, False)
        return str(render("callers.c.j2").calls(function))

    def count_calls(self, functions: Sequence[str]) -> list[Splice]:
        """Return the splices with which this file's functions count their calls."""
        text, splices = render("callers.c.j2"), []
        for name in functions:
            start = self.catalog.function_start(name)
            assert not isinstance(start, str)
            lines = [self.label(CALLER_LABEL, text.words)] * (not self.plain)
            lines.append(self.named(text.entry(self.calls_of(name)), name))
            splices.append(first_in_block(self.source, start[1], lines, owner=start[1] - 1))
            self.counted[name] = True
        return splices

    def named(self, text: str, function: str) -> str:
        """Return the text that counts a function's calls, with the names that this form gives its variables."""
        return text

    def is_read_once(self) -> bool:
        """Whether the file is a source file that no unit includes twice."""
        own = (each for each in self.catalog.targets.values() if each.file == self.source.path and not each.macro)
        units = ([unit for unit, _ in self.catalog.analyses.sites[each.mark]] for each in own)
        return self.source.path.endswith((".c", ".cc", ".cpp")) and all(len({*each}) == len(each) for each in units)

    def is_at_file_scope(self, target: Target) -> bool:
        """Whether a target's whole function is written in this file, whose top is then outside any function."""
        is_whole = not target.macro and opening_brace(self.source, target.function, target.mark[1]) is not None
        return is_whole and self.source.words.count("{") == self.source.words.count("}")

    def may_define_statics(self) -> bool:
        """Whether a unit reads the file once, and each of its functions may use what is static."""
        words, units = self.source.words, self.catalog.units_of(self.source.path)
        inline = frozenset().union(*(_inline_words(self.catalog.analyses.units[unit]) for unit in units))
        heads = (words[max(at - 2, 0) : at + 2] for at, word in enumerate(words) if word in inline)
        return self.is_read_once() and all("static" in each for each in heads)

    def counters_of_calls(self) -> Iterator[str]:
        """Yield their definitions, which have a guard unless a unit surely reads only one."""
        units_of = self.catalog.units_of
        for function, is_counted in self.counted.items():
            others = self.sharers.get(function, {self.source.path})
            is_alone = all(units_of(other).isdisjoint(units_of(self.source.path)) for other in others)
            start = self.catalog.function_start(function)
            is_optional = is_counted and self.source.groups_of(self.source.token_at(int(start[1]) - 1))
            scope = (
                "header"
                if is_optional or not (is_alone and self.may_define_statics())
                else "program"
                if others
                else "file"
            )
            yield self.named(render("callers.c.j2").counter(self.calls_of(function), scope, is_counted), function)

    def hoist_variables(self, edits: Mapping[str, Parts]) -> list[Splice]:
        """Return the splices that declare the variables which are better taken out of these edits."""
        shapes, splices = {name: self.catalog.shape(name) for name in edits}, []
        label = "" if self.plain else self.label(COUNTER_LABEL, "")
        for name, shape in shapes.items():
            target, outermost = (
                self.catalog.targets[name],
                next((e for e in shapes.values() if e.contains(shape)), shape),
            )
            if not target.macro and (made := hoist(self.source, target.function, shape, outermost, edits[name], label)):
                splices.append(made)
        return splices

    def repair_parts(
        self,
        target: Target,
        repairs: tuple[str, ...],
        rule: Any,
        begun: str,
        *,
        switchable: bool = False,
    ) -> Parts:
        """Return what repairs add to an edit."""
        counts = context(target)["counts"] if target.counted else None
        shape = self.catalog.shape(target.id)
        frame = Frame(repairs, shape, self.source, target.variable, rule, begun, counts, switchable=switchable)
        return emit_repairs(frame, target.analysis.findings)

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
        source, top = self.source, preamble_start(self.source)
        lines = self.line_uses.directives([Splice(top, top, "\n"), *splices])
        blocks = with_helpers([*self.counters_of_calls(), *self.preamble], (splice.text for splice in splices))
        preamble = str(render("preamble.c.j2", blocks=blocks, settings=[*self.settings.values()], undoable=bool(tags)))
        if tags:
            rest, records = undoable_text(source, top, splices, lines, tags)
            preamble = with_records(preamble.rstrip("\n"), records)
        else:
            rest = apply(source, [*splices, *lines], top)
        preamble = preamble.rstrip("\n") + ("\n" if preamble.startswith("#") else "\n\n")
        return (source.text[:top] + preamble.replace("\n", source.newline_at(top)) + rest).encode("latin-1")


def commented(words: str) -> str:
    """Return text that can stand in a comment."""
    return re.sub(r"(?<=\*)/|(?<=/)\*", r" \g<0>", words)


def context(target: Target) -> dict[str, Any]:
    """Return the variables that every form's template gets."""
    variables = {"shape": target.shape, "count": target.shape and target.shape.count, "name": target.variable}
    return {**variables, "counts": render("counts.c.j2", **variables)}


@lru_cache(maxsize=16)
def _inline_words(unit: UnitText) -> frozenset[str]:
    """Return the keywords and macros of a unit that make a function inline, but not static."""
    defines = re.findall(r"^#define (\w+)(.*)", zlib.decompress(unit.compressed).decode("latin-1"), re.MULTILINE)
    bodies = {name: set(re.findall(r"\w+", body)) for name, body in defines if "static" not in body}
    found = {"inline", "__inline", "__inline__"}
    while more := {name for name, body in bodies.items() if body & found} - found:
        found |= more
    return frozenset(found)


def _where(target: Target) -> str:
    return (target.macro or target.function).encode("ascii", "replace").decode()


@lru_cache(maxsize=32)
def _read(path: str, data: bytes, macros: frozenset[str]) -> tuple[Source, LineUses]:
    source = read_source(path, data)
    return source, LineUses(source, macros)
