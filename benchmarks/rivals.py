"""`auto` beside random search and Optuna's constrained TPE, on the same ladders, inputs and simulated budget.

All three are replayed (see replay.py), and race a variant in the same way: on the hardest inputs first, until one is
past the bound. A result is the fastest variant that fits the training inputs and passes the short gates, by the
instructions of its own build. There is one worker, since the rivals ask one question at a time. Their counts and gates
come after the budget, while `auto` pays for its own. Variants that are new to the store cost their time for real.
It needs `pip install 'optuna>=5'`.
"""

import argparse
import math
import random
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from replay import replay

from looppunch.driver.search.auto import Auto
from looppunch.driver.search.evaluator import Racer, Variant
from looppunch.driver.search.space import Ladder, Space, size_of
from looppunch.driver.tune.racer import RecordingRacer
from looppunch.driver.tune.tuning import Plan

FAILED = 10  # the risk of a variant that crashes


class Finished(Exception):
    """A search has ended with this speedup."""


class Rival:
    """`ladders` are those of the loops that `auto` starts on. `fitting` has the work of each variant that fits."""

    def __init__(self, racer: Racer, space: Space) -> None:
        self.racer, self.profile, self.order = racer, space.profile, list(range(racer.inputs))
        self.ladders: dict[str, list[Ladder]] = {}
        self.fitting: dict[Variant, float] = {}
        for ladder in space.ladders:
            if space.profile.loops[ladder.target].share >= space.min_share:
                self.ladders.setdefault(ladder.target, []).append(ladder)

    def evaluate(self, variant: Variant) -> tuple[float, float]:
        """Return a variant's value and its risk."""
        ((errors, is_within),) = self.racer.race([variant], self.order)
        worst = max(errors, key=errors.__getitem__)
        work = self.profile.work(self.racer.run([(variant, min(errors))])[0].kept)
        risk = float(self.racer.rule.risk(np.array(list(errors.values())))) if is_within else math.inf
        if risk < 1:
            self.fitting[variant] = work
        else:
            self.order.sort(key=lambda given: given != worst)
            risk = min(FAILED, max(1, errors[worst] / self.racer.rule.bound))
        return -math.log(work) - self.racer.price * size_of(variant), risk


def random_search(rival: Rival, seed: int) -> None:
    """Each variant has one edit, and a further one with a chance of a half, again and again."""
    chance, targets = random.Random(seed), list(rival.ladders)
    while rival.racer.spare_runs() > 0:
        edits = min(len(targets), 1 + int(chance.expovariate(math.log(2))))
        ladders = (chance.choice(rival.ladders[target]) for target in chance.sample(targets, edits))
        rival.evaluate(frozenset(chance.choice(ladder.rungs) for ladder in ladders))


def tpe(rival: Rival, seed: int) -> None:
    """It starts from the original and from each loop's first ladder alone, since few random variants fit."""
    import optuna

    def objective(trial: optuna.Trial) -> float:
        edits = []
        for target, ladders in rival.ladders.items():
            if trial.suggest_categorical(target, [False, True]):
                number = trial.suggest_categorical(f"{target} ladder", range(len(ladders)))
                rungs = ladders[number].rungs
                edits.append(rungs[trial.suggest_int(f"{target} rung {number}", 0, len(rungs) - 1)])
        value, risk = rival.evaluate(frozenset(edits))
        trial.set_constraint("risk", risk - 1 + 1e-9)
        return value

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    for alone in (None, *rival.ladders):
        study.enqueue_trial({target: target == alone for target in rival.ladders})
    while rival.racer.spare_runs() > 0 and len(study.trials) < 1000:
        study.optimize(objective, n_trials=1)


def speedup_of(racer: Racer, fitting: dict[Variant, float]) -> float:
    """Count the variants in threes, by rising work, and return the speedup of the first that passes the gates."""
    waiting = sorted(filter(None, fitting), key=fitting.__getitem__)
    while batch := waiting[:3]:
        del waiting[:3]
        costs = {each: cost for each, cost in zip(batch, racer.costs(batch), strict=True) if cost and cost < 1}
        for variant in sorted(costs, key=costs.__getitem__):
            if not racer.culprit(variant, ()):
                return 1 / costs[variant]
    return 1


def run(root: Path, seconds: float, search: Callable[[Racer, Space], dict[Variant, float]]) -> float:
    def in_place_of_auto(racer: RecordingRacer, space: Space, *_: object) -> None:
        budget = racer._budget
        now = budget._session.queue.now
        end = now() + seconds
        with patch.object(racer, "spare_runs", lambda: (end - now()) / budget.a_run()):
            racer._evaluator.on_milestone = lambda _: None
            raise Finished(speedup_of(racer, search(racer, space)))

    try:
        with patch("looppunch.driver.tune.searches.Auto", in_place_of_auto):
            replay(root, 1, Plan((), "auto"))
    except Finished as finished:
        return finished.args[0]
    return 1


def with_auto(racer: Racer, space: Space) -> dict[Variant, float]:
    (auto := Auto(racer, space)).search()
    raced = (auto.front[each] for each in auto.front if each in auto._raced)
    return {each.variant: each.cost for each in raced if racer.rule.risk(each.errors) < 1}


def with_rival(search: Callable[[Rival, int], None], seed: int, racer: Racer, space: Space) -> dict[Variant, float]:
    search(rival := Rival(racer, space), seed)
    return rival.fitting


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="+", type=Path)
    parser.add_argument("--budget", type=float, default=60, help="simulated seconds of search")
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    for root in arguments.projects:
        print(f"{root.name}: auto {run(root, arguments.budget, with_auto):.2f}×", flush=True)
        for search in (random_search, tpe):
            found = [run(root, arguments.budget, partial(with_rival, search, n)) for n in range(arguments.seeds)]
            each = ", ".join(f"{speedup:.2f}" for speedup in found)
            print(f"{root.name}: {search.__name__} {statistics.geometric_mean(found):.2f}× ({each})", flush=True)


if __name__ == "__main__":
    main()
