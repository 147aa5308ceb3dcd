"""Judge a run's output against the original's.

The settings expand into parts, each one measure of one file, and the error is the parts' weighted mean. What was read
of the original is cached, since thousands of variants are judged against the same few references.
"""

import filecmp
import io
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from cachetools import LRUCache

from looppunch.driver.model.accuracy import Accuracy, Measure
from looppunch.driver.model.region import Region
from looppunch.driver.quality import variation
from looppunch.driver.quality.baseline import LARGEST_ERROR, Baseline, check_quality, prepare, quality_lost
from looppunch.driver.quality.commands import Run, printed_error, run_command
from looppunch.driver.quality.output import BadOutput, Output
from looppunch.driver.quality.readers import read_file, require_file
from looppunch.driver.quality.reading import Reading
from looppunch.driver.quality.regions import worst_region
from looppunch.driver.quality.text import read_text

__all__ = ["BadOutput", "Judge", "Output"]

CACHE_BYTES = 128 << 20
CACHE_ENTRIES = 1024


@dataclass(frozen=True)
class _Part:
    measure: Measure
    name: str
    weight: float


@dataclass(frozen=True)
class _Expected:
    """What one part compares variants with."""

    baseline: Baseline
    own_error: float | None = None  # set where the baseline is the input: the original's error against it

    def error(self, reading: Reading) -> float:
        if self.own_error is None:
            return self.baseline.error(reading)
        return quality_lost(self.baseline.measure, self.own_error, self.baseline.error(reading))


class Judge:
    """Safe to share between threads. `run` executes a command in a built copy of the original tree."""

    def __init__(self, settings: Accuracy, run: Run) -> None:
        self.settings = settings
        self._run = run
        self._lock = threading.Lock()
        self._cache = LRUCache[object, _Expected](CACHE_BYTES, _cache_cost)

    def error(self, reference: Output, output: Output) -> float:
        """Return a finite error of 0 or more. Raise BadOutput if the output is invalid or cannot be compared."""
        _require_files(output)
        self._check(reference, output)
        parts = self._parts(reference)
        total = sum(part.weight * self._part_error(part, reference, output) for part in parts)
        return min(total / sum(part.weight for part in parts), LARGEST_ERROR)

    def worst_region(self, reference: Output, output: Output) -> Region | None:
        """Return the region with the largest error of any output that `error` accepts; None if it has no regions."""
        regions = []
        for part in self._parts(reference) if self.settings.has_regions else ():
            baseline = self._expected(part, reference).baseline
            reading = self._read(part.measure, part.name, reference, output)
            with _named(part.name):
                regions.append(replace(worst_region(baseline, reading), file=part.name))
        return max(regions, key=lambda region: region.error, default=None)

    def validate(self, reference: Output) -> str:
        """Describe what is measured. Raises BadOutput, with the fix, if the original's output cannot serve."""
        try:
            _require_files(reference)
        except BadOutput as error:
            raise BadOutput(
                f"{error}; pass {{output}} to the program in `run`, or drop `output` to read stdout"
            ) from None
        try:
            self._check(reference, reference)
        except BadOutput as error:
            raise BadOutput(f"{error}. The original's own output must pass the check") from None
        return ", ".join(dict.fromkeys(self._describe(part, reference) for part in self._parts(reference)))

    def variation(self, outputs: Sequence[Output]) -> str | None:
        """Describe how runs of the original on one input differ, or return None if what is measured repeats."""
        for part in self._parts(outputs[0]) if outputs else ():
            try:
                if self._is_repeatable(part, outputs):
                    continue
            except BadOutput as error:
                if part.measure.compare:
                    return f"Runs of the original differ: {error}. {variation.MAKE_IT_REPEAT}"
            if part.measure.compare:
                return f"`compare` finds that runs of the original differ in {part.name}. {variation.MAKE_IT_REPEAT}"
            try:
                return variation.explain(part.name, part.measure, partial(self._read_all, part.name, outputs))
            except BadOutput as error:
                return f"In one run of the original, {error}. {variation.MAKE_IT_REPEAT}"
        return None

    def _parts(self, reference: Output) -> list[_Part]:
        """Pair each measure with its files. One that names no file shares its weight among all outputs."""
        parts = []
        for measure in self.settings.measures:
            names = (measure.file,) if measure.file else reference.names
            command = measure.compare or measure.command
            if command and "{output}" not in command:
                names = names[:1]
            parts += [_Part(measure, name, measure.weight / len(names)) for name in names]
        return parts

    def _check(self, reference: Output, output: Output) -> None:
        if self.settings.check:
            name = self.settings.file or reference.names[0]
            run_command(self._run, "check", self.settings.check, name, reference, output)

    def _part_error(self, part: _Part, reference: Output, output: Output) -> float:
        if part.measure.compare:
            return printed_error(run_command(self._run, "compare", part.measure.compare, part.name, reference, output))
        expected = self._expected(part, reference)
        reading = self._read(part.measure, part.name, reference, output)
        with _named(part.name):
            return expected.error(reading)

    def _describe(self, part: _Part, reference: Output) -> str:
        if not part.measure.compare:
            return self._expected(part, reference).baseline.reading.description
        error = self._part_error(part, reference, reference)
        if not self.settings.measure and error >= self.settings.bound:
            raise BadOutput(
                f"`compare` printed {error:g} for the original against itself, which is past the bound already;"
                " it must print an error, 0 for equal outputs, not a score"
            )
        return f"{part.name} through `compare`"

    def _is_repeatable(self, part: _Part, outputs: Sequence[Output]) -> bool:
        """Return whether the runs agree. Both directions are tried, because a measure may be one-sided."""
        first = outputs[0]
        own = self._part_error(part, first, first)
        if own == 0 and all(filecmp.cmp(*pair, False) for other in outputs for pair in _files(part, first, other)):
            return True  # the user's command may be slow, and has just repeated its answer
        return all(
            self._part_error(part, first, other) == own == self._part_error(part, other, first) for other in outputs[1:]
        )

    def _read_all(self, name: str, outputs: Sequence[Output], measure: Measure) -> list[Reading]:
        return [self._read(measure, name, outputs[0], output) for output in outputs]

    def _read(self, measure: Measure, name: str, reference: Output, output: Output, *, strict: bool = False) -> Reading:
        path = output.file(name)
        if measure.command:
            printed = run_command(self._run, "command", measure.command, name, reference, output)
            name = f"what `command` printed for {name}"
        with _named(name):
            if measure.command:
                reading = read_text(partial(io.StringIO, printed, None), measure, strict=strict)
            else:
                reading = read_file(path, measure, strict=strict)
            return reading.without(measure.ignore_numbers) if measure.ignore_numbers else reading

    def _expected(self, part: _Part, reference: Output) -> _Expected:
        path = reference.file(part.name)
        with _named(f"the original's {part.name}"):
            status = path.stat()
        key = (part, reference, status.st_ino, status.st_size, status.st_mtime_ns)
        with self._lock:
            expected = self._cache.get(key)
        if expected is None:
            expected = self._read_expected(part, reference)
            with self._lock:
                self._cache[key] = expected
        return expected

    def _read_expected(self, part: _Part, reference: Output) -> _Expected:
        measure = part.measure
        reading = self._read(measure, part.name, reference, reference, strict=True)
        if measure.against == "original":
            with _named(part.name):
                return _Expected(prepare(reading, measure))
        if reference.input is None:
            raise BadOutput('against = "input" needs an input file; list the inputs under [inputs]')
        source = replace(reference, files=(reference.input,), names=("the input",))
        source_reading = self._read(measure, "the input", source, source, strict=True)
        with _named(f"{part.name}, compared with the input,"):
            baseline = prepare(source_reading, measure)
            own_error = baseline.error(reading)
            check_quality(measure, own_error)
        return _Expected(baseline, own_error)


def _files(part: _Part, one: Output, other: Output) -> Iterator[tuple[Path, Path]]:
    """Yield the pairs of files that a part may read."""
    names = {
        part.name,
        *one.names,
        *re.findall(r"\{output:([^}]+)\}", part.measure.compare or part.measure.command or ""),
    }
    return ((one.file(name), other.file(name)) for name in names)


def _cache_cost(expected: _Expected) -> int:
    """Clamped, so that the cache takes any one reading, and at most CACHE_ENTRIES."""
    return min(max(expected.baseline.reading.values.nbytes, CACHE_BYTES // CACHE_ENTRIES), CACHE_BYTES)


def _require_files(output: Output) -> None:
    for name, path in zip(output.names, output.files, strict=True):
        with _named(name):
            require_file(path)


@contextmanager
def _named(subject: str) -> Iterator[None]:
    """Put `subject` in front of a reader's message."""
    try:
        yield
    except BadOutput as error:
        reason = str(error)
        raise BadOutput(f"{subject}{', ' if reason.startswith('line ') else ' '}{reason}") from None
    except OSError as error:
        raise BadOutput(f"{subject} cannot be read: {error.strerror}") from None
