"""Reads how the user steers a tune: `pin` and `ban` in the config, and `--from`."""

from collections.abc import Sequence
from pathlib import Path

from looppunch.driver.base.errors import UsageError
from looppunch.driver.execute.session import Session
from looppunch.driver.model.config import Loops
from looppunch.driver.trees.selection import Selection
from looppunch.driver.trees.sources import Sources
from looppunch.driver.tune.targets import CALLERS
from looppunch.driver.tune.tuning import Steering
from looppunch.rewriter.errors import Refused, SpecError
from looppunch.rewriter.transforms.registry import REPAIRS, STRATEGIES
from looppunch.rewriter.transforms.spec import WITHDRAWN, Perforation


def check_bans(loops: Loops) -> None:
    if unknown := sorted(loops.banned - STRATEGIES.keys() - REPAIRS.keys() - WITHDRAWN.keys() - {CALLERS}):
        choices = ", ".join([*STRATEGIES, *(f"+{name}" for name in REPAIRS), CALLERS])
        raise UsageError(f"loops.ban: {unknown[0]!r} is no strategy or repair; the choices are {choices}")


def starting_selection(root: Path, start: str | Sequence[str]) -> Selection | None:
    words = [start] if isinstance(start, str) else list(start)
    if "--loop" in words:
        raise UsageError("--from takes a SPEC itself, as in --from a.c:7=0.5 --from a.c:9=once")
    if len(words) == 1 and ("=" not in words[0] or words[0].endswith(".json")):
        return Selection(root, words[0])
    return Selection(root, specs=words) if words else None


def read_steering(session: Session, start: Selection | None) -> Steering:
    """Return the pinned edits, and the starting variant without what is banned or on a pinned loop."""
    loops, survey = session.config.loops, session.survey()
    sources = Sources(survey.catalog, survey.generated)

    def is_banned(edit: Perforation) -> bool:
        return not loops.banned.isdisjoint([edit.strategy, *edit.repairs, *[CALLERS] * bool(edit.caller)])

    try:
        pins = Selection(session.root, specs=loops.pin).resolve(sources) if loops.pin else []
    except (SpecError, Refused, UsageError) as error:
        raise UsageError(f"loops.pin: {error}") from None
    if banned := next(filter(is_banned, pins), None):
        raise UsageError(f"loops.pin: {banned} uses what `ban` rules out; change one of them")
    edits, pinned = start.resolve(sources) if start else [], {each.target for each in pins}
    left = [each for each in edits if is_banned(each) or (each.is_of_branch and each.strategy not in loops.allow)]
    for each in left:
        why = "is banned" if is_banned(each) else "`allow` under [loops] does not name"
        session.progress.say(f"Note: the search starts without {each}, which {why}.")
    kept, config = frozenset(each for each in edits if each not in left and each.target not in pinned), session.config
    if not start or not start.saved:
        return Steering(frozenset(pins), kept)
    listed = {name: value for name, value in start.choices if value in config.options.get(name, ())}
    return Steering(frozenset(pins), kept, config.choices(listed))
