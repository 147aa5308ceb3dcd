"""Whether the promise is true as often as it says, in a seeded simulation on recorded errors.

    python benchmarks/promise.py                     simulate, on the files in recorded_errors/
    python benchmarks/promise.py --record WORK NAME…  record projects that corpus.py tuned in the folder WORK

A record has some variants of one tune, each with its gain and its error on all 80 inputs. Those inputs stand for the
whole population, so a variant's true share within a bound is known. Each split draws its inputs from them with
replacement, and a bound from the recorded errors, so that some variant is always near the edge. The chain, the rule and
the promise are the product's own. For contrast, the same splits are judged with the boldest variant first.
"""

import argparse
import json
import math
import shutil
import sys
from collections import Counter
from itertools import takewhile
from pathlib import Path

import numpy as np

from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.search.chain import chain_of
from looppunch.driver.search.rule import Array, Rule
from looppunch.driver.tune.confirm import promise_of
from looppunch.driver.tune.verdict import Criteria

RECORDS = Path(__file__).resolve().parent / "recorded_errors"
SPLITS, VARIANTS = 1000, 10
# Training inputs, test inputs, and `share` under [accuracy].
SETUPS = ((25, 25, 1.0), (5, 25, 1.0), (10, 10, 1.0), (3, 2, 1.0), (50, 50, 0.9))


def winner(gains: Array, train: Array, test: Array, criteria: Criteria) -> tuple[int | None, int]:
    """Return the variant that a tune would choose from these errors, if any, and the length of its chain."""
    inputs = train.shape[1]
    risks = Rule(criteria.bound, excused=criteria.excused(inputs), independent=inputs).risk(train)
    offered = [each for each in range(len(gains)) if holds(train[each], criteria)]
    chain = chain_of(offered, gains.__getitem__, risks.__getitem__)
    passed = takewhile(lambda each: holds(test[each], criteria), chain)
    return max(passed, key=gains.__getitem__, default=None), len(chain)


def holds(errors: Array, criteria: Criteria) -> bool:
    return bool(np.sum(errors >= criteria.bound) <= criteria.excused(len(errors)))


def simulate(gains: Array, errors: Array, trains: int, tests: int, share: float, seed: int = 0) -> Counter[str]:
    """Count the splits with a winner, those with a false promise, and the false ones of the boldest that passes."""
    chance, tally = np.random.default_rng(seed), Counter[str]()
    bounds = errors[np.isfinite(errors) & (errors > 0)]
    for _ in range(SPLITS):
        criteria = Criteria(float(chance.choice(bounds)), share=share)
        train, test = (errors[:, chance.integers(errors.shape[1], size=count)] for count in (trains, tests))
        truth = np.mean(errors < criteria.bound, axis=1)
        best, length = winner(gains, train, test, criteria)
        boldest = max((n for n in range(len(gains)) if holds(test[n], criteria)), key=gains.__getitem__, default=None)
        for name, chosen, chain in (("false", best, length), ("false of the boldest", boldest, 1)):
            if chosen is not None:
                promise = promise_of(criteria, int(np.sum(test[chosen] < criteria.bound)), tests, tests, chain)
                tally[name] += bool(truth[chosen] < promise.share)
        tally["winners"] += best is not None
    return tally


def load(path: Path) -> tuple[Array, Array]:
    """Return each variant's gain, and its errors. A failed run is recorded as null."""
    variants = json.loads(path.read_text())
    errors = [[math.inf if error is None else error for error in each["errors"]] for each in variants]
    return np.array([each["gain"] for each in variants]), np.array(errors)


def record(work: Path, name: str) -> None:
    """Measure variants that are spread over the gains of a tune, whatever their verdicts, on every input."""
    from corpus_projects.comparison import Comparison
    from harness import config_of, make

    import looppunch

    root, results = work / name, work / f"{name}-results"
    comparison = Comparison(results / "original", config := config_of(root), results / "outputs")
    counted = [each for each in json.loads((results / "tune.json").read_text())["variants"] if each["work"]]
    gains = {each["id"]: -math.log(each["work"]) for each in counted}
    wanted = np.linspace(0, max(gains.values()), VARIANTS + 1)[1:]
    lines = []
    for variant in dict.fromkeys(min(gains, key=lambda each: abs(gains[each] - gain)) for gain in wanted):
        make(tree := looppunch.generate(variant, output=results / "recorded", root=root).folder, config)
        errors = [each for part in ("given", "unseen") for each in comparison.errors(variant, tree, config, part)]
        shutil.rmtree(tree)
        rounded = [round(each, 5) if math.isfinite(each) else None for each in errors]
        lines.append(json.dumps({"gain": round(gains[variant], 3), "errors": rounded}))
    RECORDS.mkdir(exist_ok=True)
    (RECORDS / f"{name}.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--record", nargs="+", metavar=("WORK", "NAME"))
    work, *names = parser.parse_args().record or ["."]
    for name in names:
        record(Path(work).resolve(), name)
    most = 0
    for path in sorted(RECORDS.glob("*.json")):
        for trains, tests, share in SETUPS:
            tally = simulate(*load(path), trains, tests, share)
            most = max(most, tally["false"])
            counts = ", ".join(f"{tally[name]} {name}" for name in ("winners", "false", "false of the boldest"))
            print(f"{path.stem}, {trains} + {tests} inputs, share {share:g}: of {SPLITS} splits, {counts}")
    return most > (1 - SETTINGS.promise_confidence) * SPLITS


if __name__ == "__main__":
    sys.exit(main())
