"""Says when the time goes to C++ loops that cannot be edited, since no bound or budget helps with that."""

from collections import Counter

from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.profile.model import Profile
from looppunch.rewriter.catalog import Catalog
from looppunch.rewriter.cpp.survey import NEEDS_EXTRA

MOST = 0.5


def refused_note(profile: Profile, catalog: Catalog) -> str | None:
    """Return a warning if the extra is missing, or most instructions are in refused loops and no loop inside them."""
    targets = (catalog.targets[name] for name in profile.watched if name in catalog.targets)
    loops = (each for each in targets if not each.is_branch and catalog.analyses.is_cpp(each.mark))
    shares = Counter({each: profile.loops[each.id].own for each in loops if each.refused})
    if (unread := sum(share for each, share in shares.items() if each.refused == NEEDS_EXTRA)) >= SETTINGS.slight_share:
        return (
            f"{unread:.0%} of the instructions are in C++ loops, which cannot be edited without the extra. "
            "Install it: pip install 'looppunch[cpp]'"
        )
    if shares.total() < MOST:
        return None
    hottest = shares.most_common(1)[0][0]
    return (
        f"{shares.total():.0%} of the instructions are in C++ loops that are refused, so a looser bound will not help. "
        f"Rewrite the hottest, {hottest.id}: {hottest.refused}. `looppunch loops` has the others' reasons."
    )
