"""What a tune reports. Every format is drawn from this one model, and its JSON is the model itself.

Errors are on one scale, on which 0 is exact and `error_bound` is the limit. For most metrics that is also the unit
that the bound is written in; for PSNR, SSIM and top-k, `quality` and `bound` are in the metric's own unit.
"""

import json
import re
from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from looppunch.driver.model.accuracy import Accuracy, Figure, Over
from looppunch.driver.model.region import Region
from looppunch.driver.model.verdict import Checker, Verdict

Search = Literal["auto", "greedy", "exhaustive", "hybrid", "bisect"]


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, populate_by_name=True)


class Candidate(Model):
    """`outcome` says in a line what became of the loop. `late` loops grew hot only once others were perforated."""

    loop: str
    function: str | None
    share: float
    macro: str | None = None
    trips: float | None = None
    outcome: str = ""
    late: bool = False
    misfits: dict[str, str] = Field(default_factory=dict)  # why each other strategy and repair does not fit


class Figures(Model):
    """Means over a set of inputs. `errors` is by input, and stops at the one that settled the verdict.

    `derived_errors` are those on derived inputs, which count towards the verdict and towards no other figure.
    `samples` are the timed pairs by input, the original's seconds first; or one pair of instruction counts.
    `region` is the worst of any input, where it was looked for. `measures` has each measure's figure in its own unit,
    on the input where it is worst.
    """

    error: float | None = None
    quality: float | None = None
    worst_error: float | None = None
    errors: dict[str, float] = {}
    derived_errors: dict[str, float] = {}
    speedup: float | None = None
    speedup_low: float | None = None
    speedup_high: float | None = None
    samples: dict[str, list[tuple[float, float]]] = {}
    region: Region | None = None
    measures: list[Figure] = []


class TestFigures(Figures):
    __test__ = False

    holds: bool
    reason: str = ""


class Variant(Figures):
    """`reason` is one line; `detail` is the log or stack behind it.

    `screened` marks an error that comes from the switchable binary, not from the variant's own build. `work` is the
    counted share of the original's instructions that is left. `checker` is the memory checker that it passed, and
    `gates` are all that it passed. `options` has its value for each of the config's.
    """

    id: str
    perforations: list[str]
    verdict: Verdict
    score: float | None = None
    test: TestFigures | None = None
    reason: str = ""
    detail: str = ""
    screened: bool = False
    work: float | None = None
    checker: Checker | None = None
    gates: list[str] = []
    options: dict[str, str] = {}


class Step(Model):
    """The search kept or dropped `perforation`, having looked at `variant`."""

    action: Literal["kept", "dropped"]
    perforation: str
    variant: str
    reason: str = ""


class Contribution(Model):
    """What one loop adds to the best variant: the figures without it. `work_gain` is counted; the speedup is timed."""

    perforation: str
    error_without: float | None
    work_gain: float | None
    speedup_without: float | None


class DoNothing(Model):
    """The mean error over the training inputs when this hot loop, with any `others`, is left out altogether.

    `held_to` is the error to which the search was held in place of the bound, if doing nothing meets that.
    """

    loop: str
    function: str
    error: float
    held_to: float | None = None
    others: list[str] = []


class Promise(Model):
    """`within` of so many fresh `inputs` were within the bound. So at least `share` of inputs like them are."""

    inputs: int
    within: int
    share: float
    confidence: float


class PatchGain(Model):
    """The speedup of the best variant's edits alone: against the original program with the same options."""

    speedup: float
    speedup_low: float
    speedup_high: float


class Cost(Model):
    """This call's own work. `phases` splits `seconds`; `driver_seconds` is the CPU time of looppunch itself."""

    seconds: float
    builds: int
    runs: int
    valgrind_runs: int
    phases: dict[str, float] = {}
    driver_seconds: float = 0


class Result(Model):
    """`advice` says why nothing was found and what to try. `also` holds the results for further bounds.

    `chain` are the variants that were put before the test inputs, in that order. `hints` name the costly `if`s that
    test a setting. `unrun_callers` gives, for each edit of the best, the functions that reach it and that never ran.
    """

    schema_version: Literal[1] = Field(default=1, alias="schema")
    bound: float
    search: Search
    candidates: list[Candidate]
    variants: list[Variant]
    front: list[str]
    best: str | None
    cost: Cost
    error_bound: float
    paper: bool = False
    clock: str = ""
    min_gain: float = 0.03
    stopped: Literal["budget", "interrupted"] | None = None
    project: str = ""
    finished: str = ""
    host: str = ""
    build: str = ""
    runs: dict[str, str] = {}  # by input, the command as a user would type it
    runs_by_options: dict[str, dict[str, str]] = {}  # the same for each other choice of options that was tried
    tests: str = ""
    train_inputs: list[str] = []
    test_inputs: list[str] = []
    derived_inputs: list[str] = []
    accuracy: dict[str, Any] = {}
    measures: str = ""
    original_seconds: float | None = None
    steps: list[Step] = []
    do_nothing: DoNothing | None = None
    pictured: str | None = None  # the input whose outputs the pictures show; by default the first
    contributions: list[Contribution] = []
    promise: Promise | None = None
    chain: list[str] = []
    options_only: str | None = None
    patch_gain: PatchGain | None = None
    hints: list[str] = []
    unrun_callers: dict[str, list[str]] = {}
    warnings: list[str] = []
    advice: list[str] = []
    also: list["Result"] = []

    def variant(self, name: str) -> Variant:
        return self._by_id[name]

    @property
    def over(self) -> Over | None:
        return self._accuracy.over

    @property
    def share(self) -> float:
        """The share of the inputs on which the bound must hold."""
        return self._accuracy.share

    def describe(self, error: float | None) -> str:
        """An error in the metric's own unit, for people."""
        return "-" if error is None else self._accuracy.describe(error)

    def to_json(self) -> str:
        """JSON cannot hold the bytes of a file's name that are not UTF-8, so they are spelled out, as in \\xff."""
        try:
            return self.model_dump_json(by_alias=True)
        except ValueError:
            text = json.dumps(self.model_dump(), ensure_ascii=False)
            text = re.sub("[\udc80-\udcff]", lambda byte: f"\\\\x{ord(byte[0]) & 255:02x}", text)
            return self.model_validate(json.loads(text)).model_dump_json(by_alias=True)

    @cached_property
    def _by_id(self) -> dict[str, Variant]:
        return {variant.id: variant for variant in self.variants}

    @cached_property
    def _accuracy(self) -> Accuracy:
        return Accuracy.model_validate(self.accuracy)
