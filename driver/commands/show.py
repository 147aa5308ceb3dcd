"""`show`: explains a stored variant or loop. It only reads the store, and so never waits for a tune."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from looppunch.driver.base.errors import UsageError
from looppunch.driver.base.files import PathLike, project_path
from looppunch.driver.commands.arguments import command
from looppunch.driver.model.result import Result, Variant
from looppunch.driver.report import explain, wording
from looppunch.driver.report.blocks import Block, code, heading, paragraph, warnings
from looppunch.driver.report.terminal import as_text
from looppunch.driver.report.trials import trials_by_loop
from looppunch.driver.storage.output_dir import OutputDir, stored
from looppunch.driver.storage.store import Store
from looppunch.driver.storage.variants import SavedVariant, latest_result, load_variant, stored_results
from looppunch.driver.trees.freshness import warnings_on
from looppunch.rewriter.transforms.spec import parse_place, parse_spec

LOG_LINES = 30


@dataclass(frozen=True)
class Explanation:
    """`facts` is what `show --json` prints, and `text` what `show` prints."""

    facts: dict[str, Any]
    blocks: list[Block]

    @property
    def text(self) -> str:
        return as_text(self.blocks)

    def to_json(self) -> str:
        return json.dumps({"schema": 1} | self.facts | {"text": self.text})


@command
def show(name: str = "best", *, root: PathLike = ".") -> Explanation:
    """Explain `"best"`, a variant by its id or the start of it, a loop as `FILE:LINE`, or one SPEC's trial."""
    home = Path(root).resolve()
    with stored(home) as store:
        if ":" in name:
            return _show_loop(home, store, name)
        saved = load_variant(store, name)
        assert store
        for result, is_earlier in stored_results(store):
            variant = next((each for each in result.variants if each.id == saved.id), None)
            if variant and (name != "best" or result.best == saved.id):
                shown = _show_variant(result, variant, is_earlier)
                said = list(warnings_on(home, store, saved.id, is_best=name == "best"))
                return Explanation(shown.facts | {"warnings": said}, [*warnings(said), *shown.blocks])
        return _show_unmeasured(home, saved)


def _explained(result: Result, is_earlier: bool, facts: dict[str, Any], blocks: list[Block]) -> Explanation:
    if is_earlier:
        bound = result.describe(result.error_bound)
        blocks.insert(1, paragraph(f"From an earlier tune, at a bound of {bound}, ended {result.finished}.", "warn"))
    tune = {"bound": result.bound, "search": result.search, "finished": result.finished, "earlier": is_earlier}
    return Explanation(facts | tune, blocks)


def _show_variant(result: Result, variant: Variant, is_earlier: bool) -> Explanation:
    is_best = variant.id == result.best
    facts = {"kind": "variant", **variant.model_dump(mode="json")} | {
        "best": is_best,
        "front": variant.id in result.front,
        "worst_input": wording.worst_input(variant),
        "steps": [step.model_dump() for step in result.steps if is_best or step.variant == variant.id],
        "contributions": [each.model_dump() for each in result.contributions if is_best],
        "promise": result.promise.model_dump() if is_best and result.promise else None,
        "commands": explain.commands(result, variant),
    }
    return _explained(result, is_earlier, facts, list(explain.explain_variant(result, variant)))


def _show_unmeasured(root: Path, saved: SavedVariant) -> Explanation:
    specs, commands = [each.spec for each in saved.loops], explain.commands(None, saved.id)
    log = OutputDir.of(root).folder / "builds" / saved.id / "build.log"
    detail = "\n".join(log.read_text(errors="replace").splitlines()[-LOG_LINES:]) if log.is_file() else ""
    blocks = [
        heading(f"Variant {saved.id}"),
        paragraph("No stored result has figures for it: it was only built, or its tune has been run again since."),
        explain.edits(specs),
        *([heading(f"The end of {os.path.relpath(log, root)}"), code(detail)] if detail else []),
        *explain.reproduction(commands),
    ]
    facts = {"kind": "variant", "id": saved.id, "perforations": specs, "verdict": None, "detail": detail}
    return Explanation(facts | {"commands": commands}, blocks)


def _show_loop(root: Path, store: Store | None, name: str) -> Explanation:
    spec = parse_spec(name) if re.search(r":\d+=[^=]*$", name) else None
    file, line, column = parse_place(spec.target if spec else name)
    place = project_path(root, file) if (root / file).exists() else file
    wanted = f"{place}:{line}" + (f":{column}" if column else "")
    for result, is_earlier in stored_results(store):
        loops = trials_by_loop(result)
        matches = [loop for loop in loops if loop == wanted or (not column and parse_place(loop)[:2] == (place, line))]
        if len(matches) > 1:
            raise UsageError(f"{wanted} has several loops; name one of {', '.join(matches)}")
        if matches and not spec:
            return _show_trials(result, is_earlier, matches[0], loops[matches[0]])
        if matches and spec and (found := loops[matches[0]].get(spec.setting)):
            return _show_variant(result, found[0], is_earlier)
    if spec:
        raise UsageError(f"no stored tune tried {name}. `looppunch show {wanted}` lists what was tried")
    known = [each.loop for each in latest_result(store).candidates]
    near = sorted(known, key=lambda loop: (parse_place(loop)[0] != place, abs(parse_place(loop)[1] - line)))[:3]
    raise UsageError(
        f"{wanted} was not a candidate: it is too cold, or excluded, or no loop starts there (`looppunch loops` tells)"
        + (f". The nearest candidates: {', '.join(near)}" if near else "")
    )


def _show_trials(result: Result, is_earlier: bool, loop: str, trials: dict[str, list[Variant]]) -> Explanation:
    candidate = next((each for each in result.candidates if each.loop == loop), None)
    variants = {each.id: each for found in trials.values() for each in found}
    closest = explain.closest_trial(trials)
    facts = {"kind": "loop", "loop": loop, **(candidate.model_dump() if candidate else {})} | {
        "variants": [each.model_dump(mode="json") for each in sorted(variants.values(), key=wording.rank)],
        "steps": [step.model_dump() for step in result.steps if step.perforation.startswith(f"{loop}=")],
        "commands": explain.commands(result, closest) if closest else [],
    }
    return _explained(result, is_earlier, facts, list(explain.explain_loop(result, loop, candidate, trials)))
