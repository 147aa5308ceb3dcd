"""Says where each transformation wins, and what `auto` finds when it is banned.

Give it projects that have been tuned, since it replays their tunes. See replay.py for what that costs.
"""

import argparse
from pathlib import Path

from replay import replay, speedup_of

from looppunch.driver.tune.targets import CALLERS
from looppunch.driver.tune.tuning import Plan
from looppunch.rewriter.transforms.spec import parse_spec

# Those that stand in for one another are banned together.
GROUPS = (
    ("drop-first", "drop-last"),
    ("cap",),
    ("random",),
    ("trim", "trim2", "centred"),
    ("else", "then"),
    ("fill", "fill-nearest"),
    ("scale",),
    ("reuse",),
    (CALLERS,),
)


def search(root: Path, banned: tuple[str, ...]) -> tuple[float, set[str]]:
    """Return the speedup, and the names of what the result uses."""
    result = replay(root, 2, Plan((), "auto"), config={"loops": {"ban": banned}}).result
    edits = map(parse_spec, result.variant(result.best).perforations if result.best else [])
    used = {name for each in edits for name in (each.strategy, *each.repairs, *[CALLERS] * bool(each.caller))}
    return speedup_of(result), used


def compare(root: Path) -> None:
    speedup, used = search(root, ())
    for group in (each for each in GROUPS if used.intersection(each)):
        print(f"{root.name}: {speedup:.2f}×; without {', '.join(group)}: {search(root, group)[0]:.2f}×", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="+", type=Path)
    for root in parser.parse_args().projects:
        compare(root)


if __name__ == "__main__":
    main()
