"""Puts a variant through the gates in order, and finds the edit at fault when one objects."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice

from looppunch.driver.base.errors import MissingToolError, OriginalError
from looppunch.driver.build.build_dir import ORIGINAL, BuildSpec
from looppunch.driver.build.inputs import Input, sample_of
from looppunch.driver.measure.project_tests import ProjectTestsJob
from looppunch.driver.measure.valgrind import INSTALL_VALGRIND
from looppunch.driver.model.config import Choices
from looppunch.driver.model.settings import SETTINGS
from looppunch.driver.model.verdict import Failure
from looppunch.driver.search.evaluator import Variant
from looppunch.driver.tune.gates.comparison import Unusable
from looppunch.driver.tune.gates.sanitizers import Sanitizers
from looppunch.driver.tune.gates.valgrind import LEFT, Valgrind, covering_inputs, heap_dependent_input
from looppunch.driver.tune.measurer import Measurer
from looppunch.driver.tune.original import Original
from looppunch.driver.tune.records import Clearance
from looppunch.driver.tune.targets import Targets
from looppunch.rewriter.transforms.spec import Perforation

Gate = Callable[[Variant, Sequence[Input]], tuple[Failure, Input] | None]

RUNTIME = "The sanitizers need the compiler's runtime (libasan and libubsan, or libclang-rt-dev)."


@dataclass(frozen=True)
class Objection:
    """`repeat` makes the same check of another variant, on the same input."""

    gate: str
    failure: Failure
    given: Input
    repeat: Callable[[Variant], Failure | None]

    def culprit(self, variant: Variant, pins: Variant, trusted: Collection[Perforation]) -> Perforation | None:
        """Return the edit that ends the shortest list that fails, by halving. The trusted edits come first."""
        edits = sorted(variant - pins, key=lambda each: (each not in trusted, str(each)))
        low, high = min(len(edits) - 1, sum(each in trusted for each in edits)), len(edits)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if self.repeat(pins.union(edits[:middle])) else (middle, high)
        return edits[high - 1] if edits else None


class Gates:
    """`unusable` says why each gate that is left out does not work here. `seconds` is the last short check's time.

    Valgrind sees at least `valgrind_inputs` of a finalist's inputs, or with None all of the training inputs.
    """

    def __init__(self, original: Original, valgrind_inputs: int | None) -> None:
        self.unusable: dict[str, str] = {}
        self.seconds: float | None = None
        self.sanitizers, self.valgrind = Sanitizers(original), Valgrind(original)
        self._original, self._valgrind_inputs = original, valgrind_inputs
        if original.config.measure.checker == "sanitizers":
            self.unusable["valgrind"] = ""
        if not original.session.scheduler.has_valgrind:
            if original.config.measure.checker == "valgrind" or original.config.measure.clock == "instructions":
                raise MissingToolError(f"Valgrind is not on PATH. {INSTALL_VALGRIND}. [measure] asks for Valgrind.")
            self.unusable.setdefault("valgrind", f"Valgrind is not on PATH. {INSTALL_VALGRIND}")

    def check(
        self, measurer: Measurer, variant: Variant, inputs: Sequence[Input] | None = None
    ) -> Clearance | Objection:
        """Pass a variant through every gate. With `inputs` it is a finalist, and Valgrind chooses among those."""
        if not variant and not measurer.choices:
            return Clearance()
        original, passed = self._original, []
        proved = original.spec(variant) if variant else self._canary(measurer.choices)
        if "sanitizers" not in self.unusable:  # its proof builds every unit, but only once
            with self.leaving_out("sanitizers"):
                self.sanitizers.prove(proved)
        began = original.session.queue.now()
        least = (self._valgrind_inputs or len(inputs)) if inputs else 1
        few = covering_inputs(measurer, variant, inputs or original.training, least)
        everything = list(dict.fromkeys([*few, *original.training, *original.project.test]))
        if inputs and "valgrind" not in self.unusable:
            few += filter(None, [heap_dependent_input(measurer, variant, everything[len(few) :])])
        gates = partial(self._in_order, everything if inputs else None, few, is_edited=bool(variant))
        with original.session.queue.early(partial(self._objection, measurer, variant, *e) for e in list(gates())[1:]):
            for name, gate, chosen in gates():
                with self.leaving_out(name):
                    if objection := self._objection(measurer, variant, name, gate, chosen):
                        return objection
                    passed.append(name)
        if not inputs:
            self.seconds = original.session.queue.now() - began
            return Clearance(tuple(passed))
        gaps = list(self.valgrind.gaps(measurer, variant, few)) if "valgrind" in passed else []
        whole = (name for name in passed if name != "valgrind" or not gaps or "sanitizers" not in passed)
        return Clearance(tuple(whole), (*gaps, *self.caveats()))

    def _canary(self, choices: Choices) -> BuildSpec:
        """Return a build in which errors can be planted, for options that have no edit."""
        original = self._original
        if not original.canary:
            generated = original.session.survey().generated
            ran = (name for each in (choices, ()) for name in Targets(original, each).profile.loops)
            own = (name for name in ran if original.catalog.targets[name].file not in generated)
            original.prove_files_run(list(islice(own, 1)))
        if not original.canary:
            raise OriginalError("no loop of the project's own runs, so its options cannot be checked for memory errors")
        return original.canary[0]

    def _in_order(
        self, everything: list[Input] | None, few: list[Input], *, is_edited: bool = True
    ) -> Iterator[tuple[str, Gate, list[Input]]]:
        """Yield each gate that applies with its inputs, the cheapest first. An earlier one may settle a later one."""
        spec = self._original.spec
        if "sanitizers" not in self.unusable:
            some = everything or list(dict.fromkeys([*few, *sample_of(self._original.training)]))
            yield "sanitizers", lambda variant, inputs: self.sanitizers.memory_error(spec(variant), inputs), some
        if self.sanitizers.has_threads and "threads" not in self.unusable:
            yield "threads", lambda variant, inputs: self.sanitizers.race(spec(variant), inputs), everything or few
        if self._original.config.tests and is_edited:  # they know nothing of the options
            yield "tests", self._failed_tests, few
        is_alone = "sanitizers" in self.unusable
        if "valgrind" not in self.unusable and (everything or is_alone or not self.valgrind.unfinished):
            yield "valgrind", self.valgrind.error, everything if everything and is_alone else few

    def check_memory(self, measurer: Measurer, variant: Variant) -> Objection | None:
        """Make the one check that the paper's searches know: Valgrind's, or else that of the sanitizers."""
        training = self._original.training
        inputs = covering_inputs(measurer, variant, training, 1) if self._valgrind_inputs else training
        if "valgrind" not in self.unusable:
            with self.leaving_out("valgrind"):
                return self._objection(measurer, variant, "valgrind", self.valgrind.error, inputs)
        with self.leaving_out("sanitizers"):
            return self._objection(measurer, variant, *next(self._in_order(list(training), [])))
        return None

    def _objection(
        self, measurer: Measurer, variant: Variant, name: str, gate: Gate, inputs: Sequence[Input]
    ) -> Objection | None:
        if not (found := gate(variant, [given.under(measurer.choices) for given in inputs])):
            return None
        return Objection(name, *found, partial(_failure_on, gate, found[1]))

    @contextmanager
    def leaving_out(self, name: str) -> Iterator[None]:
        """Do without a gate that proves unusable, unless the config needs it or no memory checker is left."""
        try:
            yield
        except Unusable as why:
            self.unusable[name] = str(why)
            if name == "valgrind" and self._original.config.measure.checker == "valgrind":
                raise OriginalError(
                    f'no variant can be checked for memory errors: {why}. Set checker = "auto"'
                ) from None
            if {"valgrind", "sanitizers"} <= self.unusable.keys():
                reasons = "; ".join(filter(None, self.unusable.values()))
                raise MissingToolError(f"no variant can be checked for memory errors: {reasons}.\n{RUNTIME}") from None

    def caveats(self) -> list[str]:
        """Return a sentence on each gate that is left out."""
        words = {
            "valgrind": f"{LEFT} went unchecked",
            "sanitizers": "Valgrind alone checked memory, so overruns of the stack or of a static array, and undefined "
            "behaviour, went unchecked",
            "threads": "The program has threads, and data races went unchecked",
        }
        return [f"{words[name]}{': ' * bool(why)}{why}." for name, why in self.unusable.items()]

    @cached_property
    def tests_seconds(self) -> float:
        """The time that the project's tests take on the original, which must pass them."""
        if not (command := self._original.config.tests):
            return 0
        result = self._original.cache.get(ProjectTestsJob(ORIGINAL, command))
        if result.failure:
            raise OriginalError(
                f"the original does not pass its tests: {result.failure.reason}.\n{result.failure.detail[-2000:]}\n"
                "`tests` runs after `build`, in its copy of the tree, and must build any test programs that it needs."
            )
        return result.seconds

    def _failed_tests(self, variant: Variant, inputs: Sequence[Input]) -> tuple[Failure, Input] | None:
        original, limit = self._original, SETTINGS.time_allowance * (self.tests_seconds + 10)
        job = ProjectTestsJob(original.spec(variant), original.config.tests or "", limit)
        failure = original.cache.get(job).failure if variant else None  # the original has passed
        return (failure, inputs[0]) if failure else None


def _failure_on(gate: Gate, given: Input, variant: Variant) -> Failure | None:
    found = gate(variant, [given])
    return found[0] if found else None
