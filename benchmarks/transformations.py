"""Says where each transformation wins, and what `auto` finds when it is banned.

Give it projects that have been tuned, since it searches as ablation.py does: on the stored answers, with no timing and
no memory check. Each figure is a speedup in real instructions, on the training inputs.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from ablation import Untimed

from looppunch.driver.execute.session import Options, open_session
from looppunch.driver.search.auto import auto
from looppunch.driver.search.space import State
from looppunch.driver.tune.measurer import Measurer
from looppunch.driver.tune.original import CALLERS, Original
from looppunch.driver.tune.run import space_of, switchable_for
from looppunch.driver.tune.verdict import Criteria

# Those that stand in for one another are banned together.
GROUPS = (
    ("drop-first", "drop-last"),
    ("cap",),
    ("random",),
    ("trim", "trim2", "centred"),
    ("else", "then"),
    ("fill", "fill-nearest"),
    ("adapt",),
    ("scale",),
    ("reuse",),
    (CALLERS,),
)


def search(root: Path, banned: tuple[str, ...]) -> tuple[float, set[str]]:
    """Return the speedup, and the names of what the result uses."""
    with open_session(root, Options({"loops": {"ban": banned}}, jobs=1)) as session:
        original = Original(session)
        measurer = Measurer(original, switchable_for(original, frozenset()))
        criteria = Criteria.of(session.config, session.config.accuracy.bound, prices_edits=True)
        found = auto(Untimed(measurer, criteria), space_of(original, State()))
        used = {name for each in found for name in (each.strategy, *each.repairs, *[CALLERS] * bool(each.caller))}
        return 1 / (measurer.instructions([found])[0] or 1), used


def compare(root: Path) -> None:
    speedup, used = search(root, ())
    for group in (each for each in GROUPS if used.intersection(each)):
        print(f"{root.name}: {speedup:.2f}×; without {', '.join(group)}: {search(root, group)[0]:.2f}×", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="+", type=Path)
    with ProcessPoolExecutor() as pool:
        list(pool.map(compare, parser.parse_args().projects))


if __name__ == "__main__":
    main()
