"""The words and the number formats that every view of a result shares."""

import json
import math
import shlex
from collections.abc import Mapping, Sequence

from looppunch.driver.base.words import counted
from looppunch.driver.model.region import Region
from looppunch.driver.model.result import Figures, Promise, Result, Variant
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.model.verdict import Verdict
from looppunch.driver.report.blocks import Prose, Tone, cell

# From the best outcome to the worst.
VERDICTS: dict[Verdict, tuple[Tone, str]] = {
    "ok": ("good", "within the bound, faster, and through the gates"),
    "unconfirmed": ("", "within the bound, but never needed, so never fully checked"),
    "memory-error": ("bad", "has a memory error, undefined behaviour or a race that the original lacks"),
    "failed-tests": ("bad", "fails the project's own tests"),
    "not-faster": ("faint", "within the bound, but not clearly faster"),
    "too-inaccurate": ("warn", "its error is past the bound"),
    "bad-output": ("bad", "its output is invalid, or cannot be compared"),
    "timeout": ("bad", "ran past its time limit"),
    "crash": ("bad", "was ended by a signal, or exited with a failure"),
    "build-failed": ("bad", "did not compile"),
}
PICTURES = ("original", "variant", "difference", "original region", "variant region")
GATES = {"sanitizers": "the sanitizers", "threads": "ThreadSanitizer", "tests": "its tests", "valgrind": "Valgrind"}
CLOCKS = {"cpu": "CPU time", "wall": "wall time", "instructions": "instruction counts"}


def rank(variant: Variant) -> tuple[float, int, float, str]:
    """Return the sort key: by falling score, then by the order of VERDICTS, then by error."""
    error = float("inf") if variant.error is None else variant.error
    return -(variant.score or 0), list(VERDICTS).index(variant.verdict), error, variant.id


def nearest_miss(variant: Variant) -> tuple[int, tuple[float, int, float, str]]:
    """Return the sort key: by the order of VERDICTS, then by rank."""
    return list(VERDICTS).index(variant.verdict), rank(variant)


def times(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.2f}×"


def speedup(figures: Figures) -> str:
    low, high = figures.speedup_low, figures.speedup_high
    return times(figures.speedup) + ("" if low is None or high is None or low == high else f" ({low:.2f}–{high:.2f})")


def error_word(result: Result) -> str:
    """Return "quality" for PSNR, SSIM and overlap, where more is better, and "error" otherwise."""
    return "error" if result.bound == result.error_bound else "quality"


def options(values: Mapping[str, str]) -> str:
    quoted = (json.dumps(each, ensure_ascii=False) if "'" in each else shlex.quote(each) for each in values.values())
    return ", ".join(f"{name} = {value}" for name, value in zip(values, quoted, strict=True))


def settings(variant: Variant) -> list[str]:
    """Return a variant's options, and then its edits."""
    return [*(options({name: value}) for name, value in variant.options.items()), *variant.perforations]


def gates(names: Sequence[str]) -> str:
    *first, last = (GATES[name] for name in names)
    return f"{', '.join(first)} and {last}" if first else last


def promise(shown: Promise, asked: float) -> str:
    """Return what the test inputs show, or how many it would take. `asked` is the config's `share`."""
    fresh = f"{shown.within} of {counted(shown.inputs, 'fresh input')} within the bound"
    share, confidence = f"{math.floor(100 * shown.share + 1e-9)}%", f"{shown.confidence:.0%} confidence"
    more = _for_more(shown, asked)
    if shown.share < 1 / 2 and shown.within == shown.inputs:
        return (
            f"With {fresh}, next to nothing is shown of others: only that {share} or more are, at {confidence}.{more}"
        )
    sentence = f"With {fresh}, at least {share} of inputs like them are, at {confidence}."
    return sentence + more * (shown.inputs < SETTINGS.enough_inputs)


def _for_more(shown: Promise, asked: float) -> str:
    if asked < 1:
        return f" More test inputs would bring that nearer to the {100 * asked:g}% of `share`."
    enough = SETTINGS.enough_inputs
    if shown.within == shown.inputs:  # a chain that shares its chance of a false promise needs more
        enough = max(enough, math.ceil(shown.inputs * math.log(shown.share + 0.001, shown.confidence)))
    return f" It takes at least {enough} test inputs, all within the bound, to show 90%."


def worst_input(figures: Figures) -> str | None:
    return max(figures.errors, key=figures.errors.__getitem__, default=None)


def worst_region_of(*regions: Region | None) -> Region | None:
    return max(filter(None, regions), key=lambda region: region.error, default=None)


def place_of_region(region: Region) -> str:
    return f"{region.where} of {region.file}" + f" on {region.input}" * (region.input not in ("", "(no input)"))


def failed_test(variant: Variant) -> bool:
    return bool(variant.test and not variant.test.holds)


def cell_for_test(result: Result, variant: Variant) -> Prose:
    error = result.describe(variant.test.error if variant.test else None)
    return cell(f"{error} fails".removeprefix("- "), tone="bad") if failed_test(variant) else cell(error)
