"""One tree that stands for many variants: its loops read their settings from the environment at start-up.

A search screens variants with it, since that needs no rebuild. The run-time code is weak or inline and sits at the
top of each edited file, so the project needs no new file or flag.

Each nest of listed loops is written twice. While all of them are off, the written text runs, with only local counters
added, so it is unrolled and vectorised as before. In the second copy, the innermost loops are written twice again.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from looppunch.rewriter.catalog import Catalog, Target
from looppunch.rewriter.edit import FileEdit, callers_by_file
from looppunch.rewriter.emit.assembly import assemble, with_copies
from looppunch.rewriter.emit.branches import around_condition, is_inside
from looppunch.rewriter.emit.parts import Parts
from looppunch.rewriter.emit.splice import Splice
from looppunch.rewriter.emit.templates import render
from looppunch.rewriter.errors import Refused
from looppunch.rewriter.runtime import runtime_parts, runtime_setting, runtime_strategies
from looppunch.rewriter.transforms.registry import REPAIRS, STRATEGIES
from looppunch.rewriter.transforms.spec import Perforation
from looppunch.rewriter.transforms.strategy import RuntimeRule


@dataclass(frozen=True)
class Switchable:
    catalog: Catalog
    files: dict[str, bytes]
    tags: dict[str, str]  # by target; one that cannot take a guard is left out, and stays as written
    strategies: dict[str, list[str]]  # that each of those can imitate
    callers: Mapping[str, Sequence[str]]  # to which each one's edit can be limited

    def environment(self, perforations: Sequence[Perforation]) -> dict[str, str] | None:
        """Return the variables that make the binary act as a variant, or None if it cannot do so exactly."""
        variables = {}
        for perforation in perforations:
            setting = runtime_setting(perforation)
            if not setting or perforation.strategy not in self.strategies.get(perforation.target, ()):
                return None
            bits = sum(_repair_bits()[repair] for repair in perforation.repairs)
            callers = [None, *self.callers.get(perforation.target, ())]
            if perforation.caller not in callers:
                return None
            numbers = (*setting, bits, *filter(None, [callers.index(perforation.caller)]))
            variables[f"LOOPPUNCH_LOOP_{self.tags[perforation.target]}"] = " ".join(map(str, numbers))
        try:
            self.catalog.check_together(perforations)
        except Refused:
            return None
        return variables

    def without(self, target: str) -> dict[str, str] | None:
        """Return the variables that make the binary skip every iteration of a loop, or None if it cannot."""
        if not any(STRATEGIES[name].runtime_rule == RuntimeRule.CAP for name in self.strategies.get(target, ())):
            return None
        return {f"LOOPPUNCH_LOOP_{self.tags[target]}": f"{RuntimeRule.CAP.value} 0 1 0"}

    def read_counts(self, text: str) -> dict[str, tuple[int, int]]:
        """Return each target's entries and the iterations that it ran, summed over the processes that wrote `text`."""
        targets = {tag: target for target, tag in self.tags.items()}
        counts = dict.fromkeys(self.tags, (0, 0))
        for words in map(str.split, text.splitlines()):
            if len(words) == 3 and words[0] in targets and words[1].isdigit() and words[2].isdigit():
                entries, iterations = counts[targets[words[0]]]
                counts[targets[words[0]]] = (entries + int(words[1]), iterations + int(words[2]))
        return counts


def switchable(
    catalog: Catalog, places: Sequence[str], callers: Mapping[str, Sequence[str]] | None = None
) -> Switchable:
    """Return the tree for these targets. `callers` names, by target, the functions to which its edit can be limited."""
    wanted = {(catalog.targets.get(place) or catalog.find(place)).id for place in places}
    strategies = {name: runtime_strategies(catalog, each) for name, each in catalog.targets.items() if name in wanted}
    targets = [catalog.targets[name] for name, fitting in strategies.items() if fitting]
    callers = {each.id: callers[each.id] for each in targets if callers and each.id in callers}
    counted = callers_by_file(catalog, (name for names in callers.values() for name in names))
    files = {
        path: _File(catalog, path, [each for each in targets if each.file == path], callers).edited(
            counted.get(path, [])
        )
        for path in dict.fromkeys([*(each.file for each in targets), *counted])
    }
    return Switchable(catalog, files, {target.id: target.tag for target in targets}, strategies, callers)


def _repair_bits() -> dict[str, int]:
    return {name: 1 << position for position, name in enumerate(sorted(REPAIRS))}


class _File(FileEdit):
    def __init__(
        self, catalog: Catalog, path: str, targets: list[Target], callers: Mapping[str, Sequence[str]]
    ) -> None:
        super().__init__(catalog, path)
        self.text = render("runtime/copies.c.j2")
        self.shapes = {target.id: catalog.shape(target.id) for target in targets if not target.is_branch}
        self.tags = {target.id: target.tag.lower() for target in targets}
        self.preamble += [str(render("runtime/rules.c.j2", kinds=RuntimeRule, counting=True))] * bool(targets)
        for name, shape in self.shapes.items():
            calls = list(map(self.calls_of, callers.get(name, ())))
            switch = render("runtime/switch.c.j2", tag=self.tags[name], parallel=shape.parallel, calls=calls)
            self.preamble.append(str(switch))
        self.branches: list[Splice] = []
        for name in (target.id for target in targets if target.is_branch):
            switch = render("runtime/switch.c.j2", tag=self.tags[name], is_branch=True)
            self.preamble.append(str(switch))
            self.branches += around_condition(catalog.branch(name), *switch.around_condition)
        self.repairs: dict[str, Parts] = {}  # all that each target takes, each under a test of its bit
        for target in (each for each in targets if not each.is_branch):
            rule = render("runtime/repairs.c.j2", name=target.variable, tag=self.tags[target.id], bits=_repair_bits())
            self.repairs[target.id] = self.repair_parts(target, target.repairs, rule, rule.begun, switchable=True)

    def edited(self, counted: Sequence[str]) -> bytes:
        splices, waiting = self.count_calls(counted) + self.branches, list(self.shapes)
        while waiting:
            first = waiting[0]
            nest = self._inside(first) if self._is_copied(first) else [first]
            splices += self._nest(nest) if self._is_copied(first) else self._uncopied(first)
            waiting = waiting[len(nest) :]
        return self.finish(splices)

    def _inside(self, outer: str) -> list[str]:
        return [name for name, shape in self.shapes.items() if self.shapes[outer].contains(shape)]

    def _is_copied(self, name: str) -> bool:
        shape = self.shapes[name]
        whole = shape.can_copy and shape.body is not None and shape.body.end is not None
        return whole and not (shape.parallel or shape.threaded or self.line_uses.are_inside(shape))

    def _uncopied(self, name: str) -> list[Splice]:
        return self.assemble(
            name, runtime_parts(self.catalog, self.catalog.targets[name], "switch", self.repairs[name])
        )

    def _nest(self, nest: list[str]) -> list[Splice]:
        """Return the splices for a loop and the listed loops inside it."""
        copied = list(filter(self._is_copied, nest))
        off = [splice for name in nest if name not in copied for splice in self._uncopied(name)]
        on = list(off)
        for name in copied:
            idle, active = self._counting(name, is_active=False), self._counting(name, is_active=True)
            is_innermost = name != nest[0] and self._inside(name) == [name]
            off += idle
            on += self._choice([name], [], idle, active) if is_innermost else active
        tallies = [self.text.tally(self.catalog.targets[name].variable("tally"), self.tags[name]) for name in copied]
        return self._choice(copied, tallies, off, on)

    def _choice(self, names: list[str], head: list[str], off: list[Splice], on: list[Splice]) -> list[Splice]:
        """Return splices that write the first loop twice: with `off` while all `names` are off, and else with `on`."""
        shape = self.shapes[names[0]]
        for outer, parts in self.repairs.items():  # the copy needs what outer loops' repairs change inside it
            if (keyword := self.shapes[outer].keyword) < shape.keyword:
                on = on + [
                    replace(s, owner=keyword) for s in parts.splices if shape.keyword < s.start < (shape.end or 0)
                ]
        on = on + list(filter(partial(is_inside, shape), self.branches))
        head = ["{", *head, self.text.if_off([self.tags[name] for name in names])]
        first, *copy = with_copies(self.source, shape, head, [(self.text.otherwise, on)], "} }")
        return [first, *off, *copy]

    def _counting(self, name: str, *, is_active: bool) -> list[Splice]:
        """Return the splices that count a loop's entries and iterations, and guard it if it `is_active`."""
        target = self.catalog.targets[name]
        tally = target.variable("tally")
        parts = runtime_parts(self.catalog, target, "switch", self.repairs[name], tally) if is_active else Parts()
        # The last declaration may be a statement, and unlike `before` it leaves the `for`'s first clause in place.
        (parts.before or parts.declarations).append(self.text.entered(tally))
        parts.top.append(self.text.iterated(tally))
        return assemble(self.source, self.shapes[name], parts)
