"""What an edited loop may print, by the manual's definitions and the reference's runs. It uses none of the rewriter."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from fuzz.bodies import SUM_START, Loop, Output

SKIP, LEAVE, CARRY, HOLD = range(4)  # as in harness.h
EVERY = 2**64 - 1
WIDEST_UNSIGNED = ("unsigned long", "unsigned long long", "size_t")  # such a sum may wrap, unless the count has 32 bits


@dataclass(frozen=True)
class Run:
    """The values of each output. A reference also counts the iterations that it reached, and those that ran."""

    values: dict[int, list[float]]
    reached: int
    ran: int

    @staticmethod
    def parse(line: str) -> "Run":
        printed, _, counts = line.partition("|")
        values: dict[int, list[float]] = {}
        for output, _, value in (word.partition(":") for word in printed.split()):
            values.setdefault(int(output), []).append(float(value))
        return Run(values, *map(int, counts.split()))


def mode_of(setting: str, repairs: tuple[str, ...], counted: bool) -> int:
    if repairs:
        return HOLD if repairs[0] == "reuse" else CARRY
    return LEAVE if setting.startswith(("once", "cap")) and not counted else SKIP


def mismatches(
    loop: Loop, repairs: tuple[str, ...], kept: list[int], actual: Run, reference: Run, exact: Run
) -> Iterator[str]:
    """Yield each output that is wrong. A repair may leave an output alone, but not the only one that it could serve."""
    served = [output for output, _ in loop.outputs if output.repair]
    for number, (output, kind) in enumerate(loop.outputs):
        got, plain, whole = (run.values.get(number, []) for run in (actual, reference, exact))
        allowed = [[(value, 0.0) for value in plain]]
        if "reuse" in repairs:
            allowed.append([(value, 0.0) for value in whole])
        elif plain and (repaired := _repaired(loop, output, kind, repairs, kept, plain, reference)):
            must = len(served) == 1 and "exit" not in loop.pieces
            allowed = [repaired] if must else [repaired, *allowed]
        if "scale" in repairs and output.term and kind in WIDEST_UNSIGNED:
            allowed += ([(each, 0.0)] for each in _with_whole_weights(output, kept, reference.reached))
        if output.repair == "weigh" and "scale" in repairs and _is_weighted(loop, got, plain, reference):
            continue
        if output.repair == "grow" and "scale" in repairs and _has_grown(got, plain, loop.trips):
            continue
        if not any(_matches(got, expected) for expected in allowed):
            yield f"`{output.text}` is {got}, and should be {[value for value, _ in allowed[0]]}"


def is_same(actual: Run, exact: Run) -> bool:
    expected = {number: [(value, 0.0) for value in values] for number, values in exact.values.items()}
    return actual.values.keys() == expected.keys() and all(_matches(actual.values[n], expected[n]) for n in expected)


def _repaired(
    loop: Loop, output: Output, kind: str, repairs: tuple[str, ...], kept: list[int], plain: list[float], run: Run
) -> list[tuple[float, float]] | None:
    """Return each value with its tolerance, or None if these repairs do not serve the output."""
    rounding = 0 if kind in ("float", "double") and "buffer" not in output.text else 0.5
    if output.repair == "scale" and "scale" in repairs:
        return [(SUM_START + (plain[0] - SUM_START) * run.reached / max(run.ran, 1), rounding)]
    if not output.cells or not {"fill", "fill-nearest"} & set(repairs):
        return None
    expected = [(value, 0.0) for value in plain]
    for k in set(range(loop.trips)) - set(kept):
        before = max((each for each in kept if each < k), default=kept[0])
        after = min((each for each in kept if each > k), default=kept[-1])
        share = (k - before) / (after - before) if after > before else 0
        if "fill-nearest" in repairs:
            share = float(share > 0.5)
        cells = (output.cells(each, loop.trips, loop.width) for each in (k, before, after))
        for cell, low, high in zip(*cells, strict=True):
            rise = plain[high] - plain[low]
            coarse_weight = abs(rise) / 256 if "char" in kind or "copied_row" in loop.pieces else 0
            expected[cell] = (plain[low] + rise * share, rounding + coarse_weight if 0 < share < 1 else 0)
    return expected


def _with_whole_weights(output: Output, kept: list[int], reached: int) -> Iterator[int]:
    """Yield the sum where each iteration stands for the skipped ones after it, and where the weights are even."""
    ran = [k for k in kept if k < reached]
    terms = [output.term((k * k * 7 + k * 11 + 3) % 23 % 20) for k in ran]  # the samples of harness.c
    for starts in ([0, *ran[1:]], [n * reached // len(ran) for n in range(len(ran))]) if ran else ():
        weights = (after - start for start, after in pairwise([*starts, reached]))
        yield SUM_START + sum(term * weight for term, weight in zip(terms, weights, strict=True))


def _is_weighted(loop: Loop, got: list[float], plain: list[float], run: Run) -> bool:
    """Whether a histogram's counts have grown in the same cells, to the number of iterations if that is known."""
    if [value > 0 for value in got] != [value > 0 for value in plain]:
        return False
    if loop.counted and {"exit", "countdown", "full"}.isdisjoint(loop.pieces):
        return math.isclose(sum(got), run.reached, rel_tol=1e-5)
    return run.ran <= sum(got) + 1e-3 and sum(got) <= loop.trips + 1e-3


def _has_grown(got: list[float], plain: list[float], trips: int) -> bool:
    """Whether each cell's additions have had weights from one to the number of iterations."""
    return all(low <= value <= low * trips or low * trips > 127 for value, low in zip(got, plain, strict=True))


def _matches(got: list[float], expected: list[tuple[float, float]]) -> bool:
    return len(got) == len(expected) and all(
        abs(value - wanted) <= tolerance + 1e-5 * (abs(wanted) + 1)
        for value, (wanted, tolerance) in zip(got, expected, strict=True)
    )
