"""One tree that stands for many variants: its loops read their settings from the environment at start-up.

A search screens variants with it, since that needs no rebuild. The run-time code is weak or inline and sits at the
top of each edited file, so the project needs no new file or flag.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from looppunch.rewriter.assembly import assemble
from looppunch.rewriter.catalog import Catalog
from looppunch.rewriter.dynamic import KINDS, dynamic_parts, rule_of, switchable_strategies
from looppunch.rewriter.edit import finish
from looppunch.rewriter.levels import levels
from looppunch.rewriter.numbering import line_uses
from looppunch.rewriter.rendering import render
from looppunch.rewriter.spec import Perforation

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
            if perforation.repairs or perforation.strategy not in self.strategies.get(perforation.loop, ()):
                return None
            rule = rule_of(perforation)
            variables[f"LOOPPUNCH_LOOP_{self.tags[perforation.loop]}"] = f"{rule.kind} {rule.part} {rule.whole}"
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
        source = catalog.source(path)
        uses, splices = line_uses(source, catalog.line_macros), []
        preamble = [render("runtime/rules.c.j2", kinds=KINDS, counting=True)]
        for entry in (entry for entry in entries if entry.loop.file == path):
            shape = catalog.shape(entry.loop.id)
            parts = dynamic_parts(catalog, entry.loop.id, "switch")
            splices += assemble(source, shape, parts, inline=uses.touch(shape))
            preamble.append(render("runtime/switch.c.j2", tag=entry.tag.lower(), parallel=shape.parallel))
        files[path] = finish(source, uses, splices, preamble)
    return Switchable(files, {entry.loop.id: entry.tag for entry in entries}, strategies)
