"""What each edit of a variant does, and what the stored tunes know of its gain and its error."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from looppunch.driver.model.config import Choices
from looppunch.driver.model.result import Result, Variant
from looppunch.driver.storage.output_dir import stored
from looppunch.driver.storage.variants import in_order, result_holding, save
from looppunch.rewriter.catalog import Catalog
from looppunch.rewriter.edit import describe
from looppunch.rewriter.transforms.spec import Perforation


@dataclass(frozen=True)
class EditStat:
    """The figures compare the variant with itself less this edit. Each is None where no tune has measured it."""

    perforation: str
    loop: str
    function: str
    does: str
    gain: float | None = None  # the ratio of times, or of counted work unless `is_timed`
    is_timed: bool = False
    error_without: float | None = None
    error: float | None = None
    error_text: str = "-"  # both errors, in the metric's own unit


def edit_stats(root: Path, catalog: Catalog, edits: Sequence[Perforation], choices: Choices = ()) -> list[EditStat]:
    name = save(catalog, edits, choices=choices).id
    with stored(root) as store:
        result = result_holding(store, name)
    stats = []
    for edit in in_order(edits):
        stat = EditStat(str(edit), edit.target, catalog.targets[edit.target].function, describe(catalog, edit))
        stats.append(_with_figures(stat, result, result.variant(name)) if result else stat)
    return stats


def _with_figures(stat: EditStat, result: Result, whole: Variant) -> EditStat:
    edit = stat.perforation
    others = set(whole.perforations) - {edit}
    rest = next((e for e in result.variants if (set(e.perforations), e.options) == (others, whole.options)), None)
    own = next((each for each in result.contributions if whole.id == result.best and each.perforation == edit), None)
    if not others and not rest:
        speedup, work, error = 1.0, whole.work and 1 / whole.work, 0.0  # type: float | None, float | None, float | None
    elif own:
        speedup, work, error = own.speedup_without, own.work_gain, own.error_without
    elif rest:
        speedup, work, error = rest.speedup, rest.work and whole.work and rest.work / whole.work, rest.error
    else:
        speedup = work = error = None
    timed = whole.speedup / speedup if whole.speedup and speedup else None
    text = "-" if error is None else f"{result.describe(error)} → {result.describe(whole.error)}"
    stat = replace(stat, gain=timed or work, is_timed=timed is not None)
    return replace(stat, error_without=error, error=whole.error, error_text=text)
