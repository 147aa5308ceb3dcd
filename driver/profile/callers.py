"""Chooses the callers under which a loop is worth an edit of its own."""

from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.profile.model import Profile
from looppunch.rewriter.catalog import Catalog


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
        if function not in target.functions and heat.share * part >= SETTINGS.sure_share:
            by_part.setdefault(round(part, 2), function)
    whole = {function for part, function in by_part.items() if part > SETTINGS.nearly_all}
    callers = (by_part[part] for part in sorted(by_part, reverse=True) if by_part[part] not in whole)
    return list(dict.fromkeys(callers))[: SETTINGS.most_callers]
