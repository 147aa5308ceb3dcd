"""The words and the number formats that every view of a result shares."""

from looppunch.driver.model.region import Region
from looppunch.driver.model.result import Figures, Result, Variant
from looppunch.driver.model.verdict import Verdict
from looppunch.driver.report.blocks import Prose, Tone, cell

# From the best outcome to the worst.
VERDICTS: dict[Verdict, tuple[Tone, str]] = {
    "ok": ("good", "within the bound, faster, and free of new memory errors"),
    "unconfirmed": ("", "within the bound, but never needed, so never fully checked"),
    "memory-error": ("bad", "has a memory error that the original lacks"),
    "not-faster": ("faint", "within the bound, but not clearly faster"),
    "too-inaccurate": ("warn", "its error is past the bound"),
    "bad-output": ("bad", "its output is invalid, or cannot be compared"),
    "timeout": ("bad", "ran past its time limit"),
    "crash": ("bad", "was ended by a signal, or exited with a failure"),
    "build-failed": ("bad", "did not compile"),
}
PICTURES = ("original", "variant", "difference", "original region", "variant region")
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
