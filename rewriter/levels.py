"""One tree that holds several variants as levels, chosen while the program runs. Level 0 is exact.

Each outermost perforated loop becomes a `switch` over static copies of itself, so a level compiles as its own
variant would, and pays one load and one branch each time that loop is entered. A loop that cannot be copied gets a
guard that looks its setting up, and an `if` tests the level in its condition.
"""

from collections.abc import Sequence

from looppunch.rewriter.catalog import Catalog, Target
from looppunch.rewriter.edit import FileEdit, by_file, callers_by_file
from looppunch.rewriter.emit.assembly import assemble, with_copies
from looppunch.rewriter.emit.branches import is_inside
from looppunch.rewriter.emit.parts import Parts
from looppunch.rewriter.emit.splice import Splice
from looppunch.rewriter.emit.templates import render
from looppunch.rewriter.errors import Refused
from looppunch.rewriter.runtime import runtime_parts, runtime_setting, runtime_strategies
from looppunch.rewriter.transforms.registry import STRATEGIES
from looppunch.rewriter.transforms.spec import Perforation
from looppunch.rewriter.transforms.strategy import RuntimeRule

_Levels = dict[int, list[Perforation]]


def levels(
    catalog: Catalog, variants: Sequence[Sequence[Perforation]], figures: Sequence[tuple[float, float]] = ()
) -> dict[str, bytes]:
    """Return the edited files of a tree whose level k is `variants[k - 1]`, with that speedup and error."""
    files: dict[str, _Levels] = {}
    for level, variant in enumerate(variants, 1):
        for path, chosen in by_file(catalog, variant).items():
            files.setdefault(path, {})[level] = chosen
    callers = callers_by_file(catalog, (each.caller for variant in variants for each in variant))
    figures = figures or [(0, 0)] * len(variants)
    return {path: _edit(catalog, path, files.get(path, {}), callers.get(path, []), figures) for path in files | callers}


def _edit(
    catalog: Catalog, path: str, chosen: _Levels, callers: Sequence[str], figures: Sequence[tuple[float, float]]
) -> bytes:
    if path in catalog.fragments:
        raise Refused(f"{path} is included inside a function, so it has no place for the code that holds the level")
    file, shape = FileEdit(catalog, path), catalog.shape
    file.preamble.append(str(render("runtime/levels.c.j2", figures=figures)))
    branches = _branches(file, chosen)
    chosen = {level: [each for each in variant if not each.is_of_branch] for level, variant in chosen.items()}
    roots = {root for variant in chosen.values() for each in variant if (root := _loop_to_copy(catalog, each.target))}
    groups: dict[str, _Levels] = {}
    for level, variant in chosen.items():
        for perforation in variant:
            around = (root for root in roots if shape(root).contains(shape(perforation.target)))
            owner = min(around, key=lambda root: shape(root).keyword, default=perforation.target)
            groups.setdefault(owner, {}).setdefault(level, []).append(perforation)
    splices = file.count_calls(callers) + branches
    for owner in sorted(groups, key=lambda target: shape(target).keyword):
        target, own = catalog.targets[owner], groups[owner]
        splices += _copies(file, target, own, branches) if owner in roots else _guard(file, target, own)
    return file.finish(splices)


def _branches(file: FileEdit, chosen: _Levels) -> list[Splice]:
    at_levels: dict[str, dict[bool, list[int]]] = {}
    for level, variant in chosen.items():
        for each in variant:
            if (value := STRATEGIES[each.strategy].condition_value) is not None:
                at_levels.setdefault(each.target, {}).setdefault(value, []).append(level)
    text, splices = render("runtime/copies.c.j2"), []
    for target, values in at_levels.items():
        splices += file.override(target, {value: text.at_levels(each) for value, each in values.items()}, text.label)
    return splices


def _loop_to_copy(catalog: Catalog, name: str) -> str | None:
    """Return the target itself, or the outermost loop of its OpenMP `collapse`; None if that cannot be copied."""
    target = catalog.targets[name]
    while target.shape and target.shape.parallel and target.shape.opening is None and target.parent:
        target = catalog.targets[target.parent]
    fits = target.shape and target.shape.can_copy and target.shape.contains(catalog.shape(name))
    return target.id if fits and target.file == catalog.targets[name].file else None


def _copies(file: FileEdit, root: Target, chosen: _Levels, branches: Sequence[Splice]) -> list[Splice]:
    text, copies = render("runtime/copies.c.j2"), []
    for variant in dict.fromkeys(map(tuple, chosen.values())):
        splices = [each for each in branches if is_inside(file.catalog.shape(root.id), each)]
        for perforation in variant:
            first = min(level for level in chosen if perforation in chosen[level])  # equal settings share their macros
            parts = file.static_parts(perforation, f"_LEVEL{first}")
            splices += assemble(file.source, file.catalog.shape(perforation.target), parts)
        copies.append((text.next_level([level for level in chosen if tuple(chosen[level]) == variant]), splices))
    return with_copies(file.source, file.catalog.shape(root.id), [text.first_level], copies, text.last_level)


def _guard(file: FileEdit, target: Target, chosen: _Levels) -> list[Splice]:
    settings, parallel = {}, file.catalog.shape(target.id).parallel
    for level, (perforation,) in chosen.items():
        settings[level] = runtime_setting(perforation)
        is_plain = not perforation.repairs and not perforation.caller
        if not is_plain or perforation.strategy not in runtime_strategies(file.catalog, target):
            raise Refused(
                f"{perforation} cannot be a level: a macro or a static variable keeps its loop from being copied,"
                " and a run-time guard cannot do what it does"
            )
    file.preamble.append(str(render("runtime/rules.c.j2", kinds=RuntimeRule, counting=False)))
    file.preamble.append(
        str(render("runtime/lookup.c.j2", tag=target.tag.lower(), settings=settings, parallel=parallel))
    )
    return file.assemble(target.id, runtime_parts(file.catalog, target, "levels", Parts()))
