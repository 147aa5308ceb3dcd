"""Judge a run's output against the original's.

The settings expand into parts, each one measure of one file. The error is the parts' weighted mean, or the greatest
share of its own limit that any uses. Thousands of variants are judged against the same few references, and many write
the same bytes, so what was read of the original and what each part found are cached by content.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from glob import escape
from itertools import product
from pathlib import Path
from threading import Condition
from typing import TypeVar

from cachetools import LRUCache, cached

from looppunch.driver.model.accuracy import Accuracy, Figure, Measure
from looppunch.driver.model.region import Region
from looppunch.driver.quality import perceptual, unmeasured, variation
from looppunch.driver.quality.baseline import Baseline, check_quality, quality_lost
from looppunch.driver.quality.commands import Run, named_outputs, printed_error, run_command
from looppunch.driver.quality.metrics import bounded
from looppunch.driver.quality.output import INPUT, BadOutput, Output, named
from looppunch.driver.quality.readers import read_file
from looppunch.driver.quality.reading import Reading
from looppunch.driver.quality.regions import worst_region
from looppunch.driver.quality.text import read_text

CACHE_BYTES = 128 << 20
CACHE_ENTRIES = 4096

T = TypeVar("T")


@dataclass(frozen=True)
class _Part:
    measure: Measure
    name: str
    weight: float = 1

    def content(self, output: Output) -> tuple[str, ...]:
        """Return digests of all that the reader, or else the command, may read."""
        paths = [output.file(name) for name in (self.name, *named_outputs(self.measure))]
        paths += [*output.files, *dict(output.others).values()] if self.measure.compare or self.measure.command else []
        with named(self.name):
            return tuple(map(output.digest, paths))


@dataclass(frozen=True)
class _Found:
    errors: tuple[float, ...] = (0.0,)  # of the whole, and of each frame
    rest: str | None = None  # None where it is the original's
    scores: tuple[float, ...] = ()  # the original's and the variant's errors against the input


class Judge:
    """Safe to share between threads. `run` executes a command in a built copy of the original tree."""

    def __init__(self, settings: Accuracy, run: Run) -> None:
        self.settings, self._run = settings, run
        self.repeats = defaultdict[object, list[Output]](list)  # by input, runs of the original that excused something
        self._baseline = _once(self._prepare, lambda kept: kept.reading.values.nbytes + len(kept.reading.rest))
        self._found = _once(self._find, lambda found: len(found.rest or ""))
        self._own_errors, self._checked = _once(self._score_original, len), _once(self._run_check, len)

    def error(self, reference: Output, output: Output) -> float:
        """Return a finite error of 0 or more. Raise BadOutput if the output is invalid or cannot be compared."""
        self._check(reference, output)
        errors = {part: self._found(part, reference, output).errors[0] for part in self._parts(reference)}
        if self.settings.has_limits:
            return bounded(max(error / (part.measure.limit or 1) for part, error in errors.items()))
        return bounded(sum(part.weight * error for part, error in errors.items()) / sum(part.weight for part in errors))

    def figures(self, reference: Output, output: Output) -> Iterator[Figure]:
        """Yield each measure's figure in its own unit, unless the error says it all."""
        parts = self._parts(reference)
        for part in parts if self.settings.measure or self.settings.loss or self.settings.read == "video" else ():
            measure, found = part.measure, self._found(part, reference, output)
            (error, *frames), limit = found.errors, measure.limit if self.settings.has_limits else None
            name = measure.title + f" of {part.name}" * (len({each.name for each in parts}) > 1)
            text = measure.describe(error)
            text += ", from {} to {}".format(*map(measure.as_score().describe, found.scores)) if found.scores else ""
            text += f", and {measure.describe(max(frames))} in frame {frames.index(max(frames))}" if any(frames) else ""
            text += f"; the limit is {measure.describe(limit).removesuffix(' lost')}" if limit else ""
            value, allowed = measure.from_error(error), limit and (measure.loss or measure.bound)
            yield Figure(name, error, value if math.isfinite(value) else None, allowed, text)

    def worst_region(self, reference: Output, output: Output) -> Region | None:
        """Return the region with the largest error of any output that `error` accepts; None if it has no regions."""
        regions = []
        for part in self._parts(reference) if self.settings.has_regions else ():
            if part.measure.read == "video":
                frames = self._found(part, reference, output).errors[1:] or (0.0,)
                worst, limit = frames.index(max(frames)), self.settings.has_limits and part.measure.limit
                regions.append(Region(frames[worst] / (limit or 1), ((worst, worst + 1),), f"frame {worst}", part.name))
            elif not self.settings.measure:
                region = worst_region(self._baseline(part, reference), self._read(part, reference, output))
                regions.append(replace(region, file=part.name))
        return max(regions, key=lambda region: region.error, default=None)

    def unmeasured_change(self, originals: Sequence[Output], output: Output) -> str | None:
        """Describe a change that no measure reads, and that the reference's further runs in `originals` do not show."""
        reference, changes = originals[0], list[unmeasured.Change]()
        for part in self._parts(reference):
            if (rest := self._found(part, reference, output).rest) is not None and not self._may_change(part.name):
                usual = reference.unplaced(self._baseline(part, reference).reading.rest)
                rests = [self._found(part, reference, each).rest for each in originals]
                changes += unmeasured.in_text(part.name, [usual if x is None else x for x in rests], rest, part.measure)
        for name, said, ignore in changes or unmeasured.in_files([*originals, output], self.unread):
            fix = ignore or f"may_change = {variation.toml_list([*self.settings.may_change, escape(name)])}"
            place = "its measure" if self.settings.measure and ignore else "[accuracy]"
            return f"{name} {said}. No measure reads that; to allow it, put {fix} in {place}"
        return None

    def unread(self, output: Output) -> dict[str, Path]:
        """Return the files and logs of a run that no measure reads, and no key excuses."""
        read = {name for part in self._parts(output) for name in (part.name, *named_outputs(part.measure))}
        return {name: path for name, path in output.written().items() if not (name in read or self._may_change(name))}

    def validate(self, reference: Output) -> str:
        """Describe what is measured. Raises BadOutput, with the fix, if the original's output cannot serve."""
        self._check(reference, reference)
        self.own_scores(reference)
        return ", ".join(dict.fromkeys(self._describe(part, reference) for part in self._parts(reference)))

    def own_scores(self, reference: Output) -> list[str]:
        """Describe the original's own score under each measure that goes against the input."""
        parts = [part for part in self._parts(reference) if part.measure.against == "input"]
        return [part.measure.as_score().describe(self._own_errors(part, reference)[0]) for part in parts]

    def variation(self, outputs: Sequence[Output]) -> str | None:
        """Describe how runs of the original on one input differ, or return None if what is measured repeats."""
        for part in self._parts(first := outputs[0]):
            said = f"`compare` finds that runs of the original differ in {part.name}"
            try:
                others = [each for each in outputs if part.content(each) != part.content(first)]
                pairs = [(first, first), *product([first], others), *product(others, [first])]  # it may be one-sided
                if len({self._found(part, *pair).errors[0] for pair in pairs}) == 1:
                    continue
            except BadOutput as error:
                said = f"In one run of the original, {error}"
            if not part.measure.compare:
                with suppress(BadOutput):
                    return variation.explain(part.name, part.measure, partial(self._read_all, part.name, outputs))
            return f"{said}. {variation.MAKE_IT_REPEAT}"
        return None

    def _parts(self, reference: Output) -> list[_Part]:
        """Pair each measure with its files. One that names no file shares its weight among all outputs."""
        parts = []
        for measure in self.settings.measures:
            names = (measure.file,) if measure.file else reference.names
            if "{output}" not in (measure.compare or measure.command or "{output}"):
                names = named_outputs(measure)[:1]
            parts += [_Part(measure, name, measure.weight / len(names)) for name in names]
        return parts

    def _may_change(self, name: str) -> bool:
        return any(name == each or fnmatchcase(name, each) for each in self.settings.may_change)

    def _check(self, reference: Output, output: Output) -> None:
        for name, path in zip(output.names, output.files, strict=True):
            if not path.is_file():
                fix = "; pass {output} to the program in `run`, or drop `output` to read stdout" * (output is reference)
                raise BadOutput(f"{name} {'is not a regular file' if path.exists() else 'was not written'}{fix}")
        if check := self.settings.check:
            self._checked(_Part(Measure(compare=check), self.settings.file or reference.names[0]), reference, output)

    def _run_check(self, part: _Part, reference: Output, output: Output) -> str:
        key = "`check`, which the original's own output must pass," if output is reference else "`check`"
        return run_command(self._run, key, part.measure, part.name, reference, output)

    def _find(self, part: _Part, reference: Output, output: Output) -> _Found:
        measure = part.measure
        if measure.compare:
            return _Found((printed_error(run_command(self._run, "`compare`", measure, part.name, reference, output)),))
        if part.content(reference) == part.content(output):
            return _Found()
        baseline, reading = self._baseline(part, reference), self._read(part, reference, output)
        rest = None if measure.command or reading.rest == baseline.reading.rest else output.unplaced(reading.rest)
        with named(part.name):
            before, after = baseline.aligned(reading)
            perceptual.refuse_unseen_damage(measure, self.settings.measures, before, after)
            if measure.against == "original" or (before.values == after.values).all():
                return _Found(baseline.errors(reading), rest)
        own, source = self._own_errors(part, reference), self._baseline(_Part(measure, INPUT), reference)
        with named(part.name):
            errors = source.errors(reading)
        return _Found(tuple(map(partial(quality_lost, measure), own, errors)), rest, (own[0], errors[0]))

    def _score_original(self, part: _Part, reference: Output) -> tuple[float, ...]:
        source, own = self._baseline(_Part(part.measure, INPUT), reference), self._baseline(part, reference)
        with named(f"{part.name}, compared with the input,"):
            errors = source.errors(own.reading)
            check_quality(part.measure, errors[0])
        return errors

    def _prepare(self, part: _Part, reference: Output) -> Baseline:
        reading = self._read(part, reference, reference, strict=True)
        with named(part.name):
            return Baseline(reading, part.measure if part.name == INPUT else part.measure.as_score())

    def _describe(self, part: _Part, reference: Output) -> str:
        if not part.measure.compare:
            return self._baseline(part, reference).reading.description
        error = self._found(part, reference, reference).errors[0]
        if not self.settings.measure and error >= self.settings.bound:
            raise BadOutput(
                f"`compare` printed {error:g} for the original against itself, which is past the bound already;"
                " it must print an error, 0 for equal outputs, not a score"
            )
        return f"{part.name} through `compare`"

    def _read_all(self, name: str, outputs: Sequence[Output], measure: Measure) -> list[Reading]:
        return [self._read(_Part(measure, name), outputs[0], output) for output in outputs]

    def _read(self, part: _Part, reference: Output, output: Output, *, strict: bool = False) -> Reading:
        measure, path = part.measure, output.file(part.name)
        printed = run_command(self._run, "`command`", measure, part.name, reference, output) if measure.command else ""
        with named("what `command` printed for " * bool(measure.command) + part.name):
            reading = read_text(printed, measure, strict) if measure.command else read_file(path, measure, strict)
            return reading.without(measure.ignore_numbers) if measure.ignore_numbers else reading


def _once(make: Callable[..., T], size: Callable[[T], int]) -> Callable[..., T]:
    """Cache a function of a part, a reference and perhaps an output. Any one result fits, and at most CACHE_ENTRIES."""
    cache = LRUCache[object, T](CACHE_BYTES, lambda x: min(max(size(x), CACHE_BYTES // CACHE_ENTRIES), CACHE_BYTES))
    return cached(cache, lambda part, *runs: (part, runs[0], *map(part.content, runs)), condition=Condition())(make)
