"""One tree that holds several variants as levels, chosen while the program runs. Level 0 is exact.

Each outermost perforated loop becomes a `switch` over static copies of itself, so a level compiles as its own
variant would, and pays one load and one branch each time that loop is entered. A loop that cannot be copied gets a
guard that looks its setting up.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from looppunch.rewriter.assembly import assemble
from looppunch.rewriter.catalog import Catalog
from looppunch.rewriter.copying import can_copy, holds, with_copies
from looppunch.rewriter.dynamic import KINDS, dynamic_parts, rule_of, switchable_strategies
from looppunch.rewriter.edit import by_file, finish
from looppunch.rewriter.emitting import emit
from looppunch.rewriter.numbering import LineUses, line_uses
from looppunch.rewriter.rendering import exports, render
from looppunch.rewriter.shape import Shape
from looppunch.rewriter.source import Source
from looppunch.rewriter.spec import Perforation, Refused
from looppunch.rewriter.splice import Splice

_Levels = dict[int, list[Perforation]]


@dataclass
class _File:
    catalog: Catalog
    source: Source
    splices: list[Splice] = field(default_factory=list)
    preamble: list[str] = field(default_factory=list)
    first_levels: dict[Perforation, int] = field(default_factory=dict)  # equal settings share their macros


def levels(catalog: Catalog, variants: Sequence[Sequence[Perforation]]) -> dict[str, bytes]:
    """The edited files of a tree whose level k is `variants[k - 1]`."""
    files: dict[str, _Levels] = {}
    for level, variant in enumerate(variants, 1):
        for path, chosen in by_file(catalog, variant).items():
            files.setdefault(path, {})[level] = chosen
    return {path: _edit(catalog, path, chosen, len(variants)) for path, chosen in files.items()}


def _edit(catalog: Catalog, path: str, chosen: _Levels, highest: int) -> bytes:
    if path in catalog.fragments:
        raise Refused(f"{path} is included inside a function, so it has no place for the code that holds the level")
    file = _File(catalog, catalog.source(path), preamble=[render("runtime/levels.c.j2", highest=highest)])
    uses = line_uses(file.source, catalog.line_macros)
    loops = {perforation.loop for perforations in chosen.values() for perforation in perforations}
    roots = {root for loop in loops if (root := _copyable(catalog, loop))}
    groups: dict[str, _Levels] = {}
    for level, perforations in chosen.items():
        for perforation in perforations:
            around = [root for root in roots if holds(_shape(catalog, root), _shape(catalog, perforation.loop))]
            owner = min(around, key=lambda root: _shape(catalog, root).keyword, default=perforation.loop)
            groups.setdefault(owner, {}).setdefault(level, []).append(perforation)
    for owner in sorted(groups, key=lambda loop: _shape(catalog, loop).keyword):
        if owner in roots:
            _add_copies(file, _shape(catalog, owner), groups[owner])
        else:
            _add_guard(file, owner, groups[owner], uses)
    return finish(file.source, uses, file.splices, file.preamble)


def _shape(catalog: Catalog, loop: str) -> Shape:
    shape = catalog.entries[loop].shape
    assert shape is not None
    return shape


def _copyable(catalog: Catalog, loop: str) -> str | None:
    """The loop to copy: itself, or for an inner loop of an OpenMP `collapse` the outermost one."""
    entry = catalog.entries[loop]
    while entry.shape and entry.shape.parallel and entry.shape.opening is None and entry.loop.parent:
        entry = catalog.entries[entry.loop.parent]
    fits = entry.shape and can_copy(entry.shape) and holds(entry.shape, _shape(catalog, loop))
    same_file = entry.loop.file == catalog.entries[loop].loop.file
    return entry.loop.id if fits and same_file else None


def _add_copies(file: _File, shape: Shape, chosen: _Levels) -> None:
    source, text = file.source, exports("runtime/copies.c.j2")
    alike: dict[tuple[Perforation, ...], list[int]] = {}
    for level, perforations in chosen.items():
        alike.setdefault(tuple(perforations), []).append(level)
    copies = []
    for variant, numbers in alike.items():
        splices = []
        for perforation in variant:
            level = file.first_levels.setdefault(perforation, numbers[0])
            emitted = emit(file.catalog, source, perforation, f"_LEVEL{level}")
            splices += assemble(source, file.catalog.shape(perforation.loop), emitted.parts)
            file.preamble += emitted.preamble
        copies.append((text.next_level(numbers), splices))
    file.splices += with_copies(source, shape, [text.first_level], [], copies, text.last_level)


def _add_guard(file: _File, loop: str, chosen: _Levels, uses: LineUses) -> None:
    catalog, shape = file.catalog, file.catalog.shape(loop)
    for (perforation,) in chosen.values():
        if perforation.repairs or perforation.strategy not in switchable_strategies(catalog, loop):
            raise Refused(
                f"{perforation} cannot be a level: a macro or a static variable keeps its loop from being copied,"
                " and a run-time guard cannot do what it does"
            )
    rules = {level: rule_of(perforation) for level, (perforation,) in chosen.items()}
    file.splices += assemble(file.source, shape, dynamic_parts(catalog, loop, "levels"), inline=uses.touch(shape))
    file.preamble += [
        render("runtime/rules.c.j2", kinds=KINDS, counting=False),
        render("runtime/lookup.c.j2", tag=catalog.entries[loop].tag.lower(), rules=rules, parallel=shape.parallel),
    ]
