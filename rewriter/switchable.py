"""One tree that stands for many variants: its loops read their settings from the environment at start-up.

A search screens variants with it, since that needs no rebuild. The run-time code is weak or inline and sits at the
top of each edited file, so the project needs no new file or flag.

Each nest of listed loops is written twice. While all of them are off, the written text runs, with only local counters
added, so it is unrolled and vectorised as before. In the second copy, the innermost loops are written twice again.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from looppunch.rewriter.assembly import Parts, assemble
from looppunch.rewriter.catalog import Catalog, Entry
from looppunch.rewriter.copying import can_copy, holds, with_copies
from looppunch.rewriter.dynamic import (
    KINDS,
    REPAIR_BITS,
    dynamic_parts,
    rule_of,
    switchable_strategies,
    switched_repairs,
)
from looppunch.rewriter.edit import finish
from looppunch.rewriter.emitting import namer
from looppunch.rewriter.hook import Additions
from looppunch.rewriter.levels import levels
from looppunch.rewriter.numbering import line_uses
from looppunch.rewriter.rendering import exports, render
from looppunch.rewriter.shape import Shape
from looppunch.rewriter.spec import Perforation
from looppunch.rewriter.splice import Splice

__all__ = ["Switchable", "levels", "switchable"]


@dataclass(frozen=True)
class Switchable:
    files: dict[str, bytes]
    tags: dict[str, str]  # by loop; a listed loop that cannot take a guard is left out, and stays as written
    strategies: dict[str, tuple[str, ...]]

    def environment(self, perforations: Sequence[Perforation]) -> dict[str, str] | None:
        """The variables that make the binary act as a variant, or None if it cannot do so exactly."""
        variables = {}
        for perforation in perforations:
            if perforation.strategy not in self.strategies.get(perforation.loop, ()):
                return None
            bits = sum(REPAIR_BITS[repair] for repair in perforation.repairs)
            rule = rule_of(perforation)
            variables[f"LOOPPUNCH_LOOP_{self.tags[perforation.loop]}"] = f"{rule.kind} {rule.part} {rule.whole} {bits}"
        return variables

    def read_counts(self, text: str) -> dict[str, tuple[int, int]]:
        """Each loop's entries and the iterations that it ran, summed over the processes that wrote the text."""
        loops = {tag: loop for loop, tag in self.tags.items()}
        counts = dict.fromkeys(self.tags, (0, 0))
        for words in map(str.split, text.splitlines()):
            if len(words) == 3 and words[0] in loops and words[1].isdigit() and words[2].isdigit():
                entries, iterations = counts[loops[words[0]]]
                counts[loops[words[0]]] = (entries + int(words[1]), iterations + int(words[2]))
        return counts


def switchable(catalog: Catalog, ids: Sequence[str]) -> Switchable:
    wanted = {catalog.find(place).id for place in ids}
    strategies = {loop.id: switchable_strategies(catalog, loop.id) for loop in catalog.loops if loop.id in wanted}
    entries = [catalog.entries[loop] for loop, fitting in strategies.items() if fitting]
    files = {}
    for path in dict.fromkeys(entry.loop.file for entry in entries):
        files[path] = _File(catalog, path).edited([entry for entry in entries if entry.loop.file == path])
    return Switchable(files, {entry.loop.id: entry.tag for entry in entries}, strategies)


class _File:
    def __init__(self, catalog: Catalog, path: str) -> None:
        self.catalog, self.source = catalog, catalog.source(path)
        self.uses = line_uses(self.source, catalog.line_macros)
        self.text = exports("runtime/copies.c.j2")
        self.repairs: dict[str, Additions] = {}

    def edited(self, entries: list[Entry]) -> bytes:
        preamble = [render("runtime/rules.c.j2", kinds=KINDS, counting=True)]
        preamble += [
            render("runtime/switch.c.j2", tag=e.tag.lower(), parallel=self._shape(e).parallel) for e in entries
        ]
        self.repairs = {entry.loop.id: switched_repairs(self.catalog, entry.loop.id) for entry in entries}
        preamble += [block for additions in self.repairs.values() for block in additions.preamble]
        splices: list[Splice] = []
        waiting = entries
        while waiting:
            first = waiting[0]
            nest = [e for e in waiting if holds(self._shape(first), self._shape(e))] if self._copied(first) else [first]
            splices += self._nest(nest) if self._copied(first) else self._alone(first)
            waiting = waiting[len(nest) :]
        return finish(self.source, self.uses, splices, preamble)

    def _shape(self, entry: Entry) -> Shape:
        return self.catalog.shape(entry.loop.id)

    def _copied(self, entry: Entry) -> bool:
        shape = self._shape(entry)
        whole = can_copy(shape) and shape.body is not None and shape.body.end is not None
        return whole and not (shape.parallel or shape.threaded or self.uses.inside(shape))

    def _alone(self, entry: Entry) -> list[Splice]:
        shape = self._shape(entry)
        parts = dynamic_parts(self.catalog, entry.loop.id, "switch", None, self.repairs[entry.loop.id])
        return assemble(self.source, shape, parts, inline=self.uses.touch(shape))

    def _nest(self, nest: list[Entry]) -> list[Splice]:
        """The first loop holds the others."""
        counted = [entry for entry in nest if self._copied(entry)]
        off = [splice for entry in nest if entry not in counted for splice in self._alone(entry)]
        on = list(off)
        for entry in counted:
            shape = self._shape(entry)
            idle, active = self._counting(entry, False), self._counting(entry, True)
            off += idle
            if entry is not nest[0] and sum(holds(shape, self._shape(other)) for other in nest) == 1:
                test = self.text.if_off([entry.tag.lower()])
                active += self._inherited(shape)
                active = with_copies(self.source, shape, ["{", test], idle, [(self.text.otherwise, active)], "} }")
            on += active
        on += self._inherited(self._shape(nest[0]))
        tallies = [self.text.tally(namer(entry)("tally"), entry.tag.lower()) for entry in counted]
        head = ["{", *tallies, self.text.if_off([entry.tag.lower() for entry in counted])]
        return with_copies(self.source, self._shape(nest[0]), head, off, [(self.text.otherwise, on)], "} }")

    def _inherited(self, shape: Shape) -> list[Splice]:
        """What the repairs of the loops around a loop change inside it. A copy of it needs that too."""
        outer = {loop: self.catalog.shape(loop).keyword for loop in self.repairs}
        inside = range(shape.keyword + 1, shape.end or 0)
        return [
            replace(splice, owner=keyword)
            for loop, keyword in outer.items()
            for splice in self.repairs[loop].splices
            if keyword < shape.keyword and splice.start in inside
        ]

    def _counting(self, entry: Entry, active: bool) -> list[Splice]:
        tally, repairs = namer(entry)("tally"), self.repairs[entry.loop.id]
        parts = dynamic_parts(self.catalog, entry.loop.id, "switch", tally, repairs) if active else Parts("")
        if parts.before:
            parts.before.append(self.text.entered(tally))
        else:  # the last declaration may be a statement, and unlike `before` it leaves the `for`'s first clause alone
            parts.declarations.append(self.text.entered(tally))
        parts.top.append(self.text.iterated(tally))
        return assemble(self.source, self._shape(entry), parts)
