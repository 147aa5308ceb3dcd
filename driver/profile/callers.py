"""A loop's callers: those under which it is worth an edit of its own, and those that no input ran."""

from collections import defaultdict
from collections.abc import Mapping

from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.profile.model import Profile
from looppunch.rewriter.catalog import Catalog
from looppunch.rewriter.frontend.linkage import Linked
from looppunch.rewriter.frontend.source import readable

_InUnit = tuple[int, Linked]


def partial_callers(profile: Profile, catalog: Catalog, loop: str) -> list[str]:
    """Return functions whose loops hold a good part of a hot loop's work, but not all; the largest part first.

    Of functions that hold the same part, as one calls the other, only the innermost is returned.
    """
    heat, target = profile.loops[loop], catalog.targets[loop]
    by_part: dict[float, str] = {}
    for outer in sorted(
        heat.inside.keys() - profile.branches.keys(), key=lambda each: (profile.loops[each].share, each)
    ):
        function, part = catalog.targets[outer].function, heat.inside[outer]
        if function not in target.functions and heat.share * part >= SETTINGS.notable_share:
            by_part.setdefault(round(part, 2), function)
    whole = {function for part, function in by_part.items() if part > 1 - SETTINGS.notable_share}
    callers = (by_part[part] for part in sorted(by_part, reverse=True) if by_part[part] not in whole)
    return list(dict.fromkeys(callers))[: SETTINGS.most_callers]


def unrun_callers(profile: Profile, catalog: Catalog, target_id: str, caller: str | None = None) -> list[str]:
    """Return the functions that can reach a target and that never ran, nearest first.

    With `caller`, only those that reach it through that function. A profile that does not say what ran gives none.
    """
    users = _users(catalog)
    sites = catalog.analyses.sites[catalog.targets[target_id].mark]
    holders = {(unit, site.function) for unit, site in sites}
    reaching = _reaching([(unit, each) for unit, each in users if (unit, readable(each.name)) in holders], users)
    if caller:
        reaching = _reaching([(unit, each) for unit, each in reaching if readable(each.name) == caller], users)
    ran = set(profile.ran)
    return list(dict.fromkeys(readable(each.name) for _, each in reaching if ran and each.id and each.id not in ran))


def _users(catalog: Catalog) -> dict[_InUnit, list[_InUnit]]:
    """Return, for each function and table, those that mention it. A name means its own unit's, if that is static."""
    everything = [(unit, each) for unit, outline in enumerate(catalog.analyses.outlines) for each in outline.linked]
    hidden = {(unit, each.name) for unit, each in everything if each.is_static or each.id}
    by_name: dict[str, list[_InUnit]] = defaultdict(list)
    for unit, each in everything:
        by_name[each.name].append((unit, each))
    users: dict[_InUnit, list[_InUnit]] = {each: [] for each in everything}
    for unit, user in everything:
        for name in user.mentions:
            for home, used in by_name.get(name, ()):
                if home == unit or not (used.is_static or (unit, name) in hidden):
                    users[home, used].append((unit, user))
    return users


def _reaching(start: list[_InUnit], users: Mapping[_InUnit, list[_InUnit]]) -> list[_InUnit]:
    """Return `start` and all that can reach it, breadth first."""
    found, seen = list(start), set(start)
    for each in found:
        found += [user for user in dict.fromkeys(users[each]) if user not in seen]
        seen.update(users[each])
    return found
