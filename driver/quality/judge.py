"""Judge a run's output against the original's.

The settings expand into parts, each one measure of one file. The error is the parts' weighted mean, or the greatest
share of its own limit that any uses. Thousands of variants are judged against the same few references, and many write
the same bytes, so what was read of the original and what each part found are cached by content.
"""

import io
import math
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from glob import escape
from pathlib import Path
from typing import TypeVar, cast

from cachetools import LRUCache

from looppunch.driver.model.accuracy import Accuracy, Figure, Measure
from looppunch.driver.model.region import Region
from looppunch.driver.quality import perceptual, unmeasured, variation
from looppunch.driver.quality.baseline import LARGEST_ERROR, Baseline, check_quality, prepare, quality_lost
from looppunch.driver.quality.commands import Run, printed_error, run_command
from looppunch.driver.quality.output import BadOutput, Output
from looppunch.driver.quality.readers import read_file, require_file
from looppunch.driver.quality.reading import Reading
from looppunch.driver.quality.regions import worst_region
from looppunch.driver.quality.text import read_text

CACHE_BYTES = 128 << 20
CACHE_ENTRIES = 4096
_NAMED = re.compile(r"\{output:([^}]+)\}")


@dataclass(frozen=True)
class _Part:
    measure: Measure
    name: str
    weight: float


@dataclass(frozen=True)
class _Found:
    """`errors` are of the whole and of each frame. `rest` is None where it is the original's."""

    errors: tuple[float, ...] = (0.0,)
    rest: str | None = None
    scores: tuple[float, float] | None = None  # the original's and the variant's errors against the input


_Kept = TypeVar("_Kept", Baseline, _Found)


class Judge:
    """Safe to share between threads. `run` executes a command in a built copy of the original tree."""

    def __init__(self, settings: Accuracy, run: Run) -> None:
        self.settings = settings
        self._run = run
        self._lock = threading.Lock()
        self._cache = LRUCache[object, Baseline | _Found](CACHE_BYTES, _cache_cost)
        self._checked: set[object] = set()
        self._own_errors: dict[object, tuple[float, ...]] = {}
        self._own_locks = defaultdict[object, threading.Lock](threading.Lock)
        self.repeats = defaultdict[object, list[Output]](list)  # by input, runs of the original that excused something

    def error(self, reference: Output, output: Output) -> float:
        """Return a finite error of 0 or more. Raise BadOutput if the output is invalid or cannot be compared."""
        _require_files(output)
        self._check(reference, output)
        errors = {part: self._found(part, reference, output).errors[0] for part in self._parts(reference)}
        if self.settings.has_limits:
            return min(max(error / (part.measure.limit or 1) for part, error in errors.items()), LARGEST_ERROR)
        total = sum(part.weight * error for part, error in errors.items())
        return min(total / sum(part.weight for part in errors), LARGEST_ERROR)

    def figures(self, reference: Output, output: Output) -> tuple[Figure, ...]:
        """Return each measure's figure in its own unit, unless the error says it all."""
        parts, figures = self._parts(reference), []
        for part in parts if self.settings.measure or self.settings.loss or self.settings.read == "video" else ():
            measure, found = part.measure, self._found(part, reference, output)
            (error, *frames), limit = found.errors, measure.limit if self.settings.has_limits else None
            name = measure.title + f" of {part.name}" * (len({each.name for each in parts}) > 1)
            text = measure.describe(error)
            text += ", from {} to {}".format(*map(measure.as_score().describe, found.scores)) if found.scores else ""
            text += f", and {measure.describe(max(frames))} in frame {frames.index(max(frames))}" if any(frames) else ""
            text += f"; the limit is {measure.describe(limit).removesuffix(' lost')}" if limit else ""
            value, allowed = measure.from_error(error), limit and (measure.loss or measure.bound)
            figures.append(Figure(name, error, value if math.isfinite(value) else None, allowed, text))
        return tuple(figures)

    def unmeasured_change(self, originals: Sequence[Output], output: Output) -> str | None:
        """Describe a change that no measure reads, and that the reference's further runs in `originals` do not show."""
        for name, said, fix in self._changes(originals, output):
            if not self._may_change(name):
                fix = fix or f"may_change = {variation.toml_list([*self.settings.may_change, escape(name)])}"
                place = "its measure" if self.settings.measure and fix.startswith("ignore") else "[accuracy]"
                return f"{name} {said}. No measure reads that; to allow it, put {fix} in {place}"
        return None

    def unread(self, output: Output) -> dict[str, Path]:
        """Return the files that must not change: those of the run that no measure reads, and no key excuses."""
        read = {"stdout", "stderr", *(name for part in self._parts(output) for name in _names(part))}
        files = {**dict(output.others), **dict(zip(output.names, output.files, strict=True))}
        return {name: path for name, path in files.items() if name not in read and not self._may_change(name)}

    def worst_region(self, reference: Output, output: Output) -> Region | None:
        """Return the region with the largest error of any output that `error` accepts; None if it has no regions."""
        regions = []
        for part in self._parts(reference) if self.settings.has_regions else ():
            if part.measure.read == "video":
                frames = self._found(part, reference, output).errors[1:] or (0.0,)
                worst, limit = frames.index(max(frames)), self.settings.has_limits and part.measure.limit
                regions.append(Region(frames[worst] / (limit or 1), ((worst, worst + 1),), f"frame {worst}", part.name))
            elif not self.settings.measure:
                baseline = self._baseline(part, reference)
                reading = self._read(part.measure, part.name, reference, output)
                with _named(part.name):
                    regions.append(replace(worst_region(baseline, reading), file=part.name))
        return max(regions, key=lambda region: region.error, default=None)

    def own_scores(self, reference: Output) -> list[str]:
        """Describe the original's own score under each measure that goes against the input."""
        parts = [part for part in self._parts(reference) if part.measure.against == "input"]
        return [part.measure.as_score().describe(self._against_input(part, reference)[0]) for part in parts]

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
                names = tuple(_NAMED.findall(command))[:1]
            parts += [_Part(measure, name, measure.weight / len(names)) for name in names]
        return parts

    def _check(self, reference: Output, output: Output) -> None:
        if self.settings.check:
            name = self.settings.file or reference.names[0]
            if (key := (reference, _content(self.settings.check, output, name))) not in self._checked:
                run_command(self._run, "check", self.settings.check, name, reference, output)
                self._checked.add(key)

    def _may_change(self, name: str) -> bool:
        return any(name == each or fnmatchcase(name, each) for each in self.settings.may_change)

    def _changes(self, originals: Sequence[Output], output: Output) -> Iterator[tuple[str, str, str | None]]:
        reference, parts = originals[0], self._parts(originals[0])
        for part in parts:
            if (rest := self._found(part, reference, output).rest) is not None:
                rests = [self._rest(part, reference, each) for each in originals]
                if change := unmeasured.change(rests, rest, part.measure):
                    yield part.name, *change
        *kept, files = (self.unread(each) for each in (*originals, output))
        names_repeat = all(each.keys() == kept[0].keys() for each in kept)
        for name in sorted(set.intersection(*map(set, kept)) | (files.keys() if names_repeat else set())):
            if name not in files or name not in kept[0]:
                yield name, "is new" if name in files else "was not written", None
            elif output.digest(files[name]) != reference.digest(kept[0][name]):
                texts = [unmeasured.text_of(each[name], run) for each, run in zip(kept, originals, strict=True)]
                if change := unmeasured.change(texts, unmeasured.text_of(files[name], output)):
                    yield name, *change
        for name in sorted({"stdout", "stderr" if output.stderr else "stdout"} - {n for p in parts for n in _names(p)}):
            *texts, log = (unmeasured.text_of(each.file(name), each) for each in (*originals, output))
            is_log = name not in reference.names and unmeasured.is_text(reference.file(name))
            said = unmeasured.new_message(texts, log) if is_log else (unmeasured.change(texts, log) or [None])[0]
            if said:
                yield name, said, None

    def _rest(self, part: _Part, reference: Output, output: Output) -> str:
        rest = None if output is reference else self._found(part, reference, output).rest
        return reference.unplaced(self._baseline(part, reference).reading.rest) if rest is None else rest

    def _found(self, part: _Part, reference: Output, output: Output) -> _Found:
        command = part.measure.compare or part.measure.command
        with _named(part.name):
            before, after = (_content(command, each, part.name) for each in (reference, output))
        if before == after and not part.measure.compare:
            return _Found()
        return self._cached((part, reference, before, after), partial(self._find, part, reference, output))

    def _find(self, part: _Part, reference: Output, output: Output) -> _Found:
        measure = part.measure
        if measure.compare:
            printed = run_command(self._run, "compare", measure.compare, part.name, reference, output)
            return _Found((printed_error(printed),))
        baseline, reading = self._baseline(part, reference), self._read(measure, part.name, reference, output)
        is_same = measure.command or reading.rest == baseline.reading.rest
        rest = None if is_same else output.unplaced(reading.rest)
        sees_colour = any(each.read == "video" and each.metric != "vmaf" for each in self.settings.measures)
        with _named(part.name):
            pair = baseline.aligned(reading)
            if measure.metric == "zimtohrli":
                perceptual.refuse_delay(*pair)
            if measure.metric == "vmaf" and not sees_colour:
                perceptual.refuse_colour_damage(*pair)
            if measure.against == "original":
                return _Found(baseline.errors(reading), rest)
            if (pair[0].values == pair[1].values).all():
                return _Found(rest=rest)
        own = self._against_input(part, reference)
        with _named(part.name):
            errors = self._baseline(part, reference, of_input=True).errors(reading)
        return _Found(tuple(map(partial(quality_lost, measure), own, errors)), rest, (own[0], errors[0]))

    def _against_input(self, part: _Part, reference: Output) -> tuple[float, ...]:
        """Return the original's own errors against the input, which are computed once."""
        key = part, reference
        with self._own_locks[key]:
            if key not in self._own_errors:
                source, own = self._baseline(part, reference, of_input=True), self._baseline(part, reference)
                with _named(f"{part.name}, compared with the input,"):
                    errors = source.errors(own.reading)
                    check_quality(part.measure, errors[0])
                self._own_errors[key] = errors
            return self._own_errors[key]

    def _describe(self, part: _Part, reference: Output) -> str:
        if not part.measure.compare:
            if part.measure.against == "input":
                self._against_input(part, reference)
            return self._baseline(part, reference).reading.description
        error = self._found(part, reference, reference).errors[0]
        if not self.settings.measure and error >= self.settings.bound:
            raise BadOutput(
                f"`compare` printed {error:g} for the original against itself, which is past the bound already;"
                " it must print an error, 0 for equal outputs, not a score"
            )
        return f"{part.name} through `compare`"

    def _is_repeatable(self, part: _Part, outputs: Sequence[Output]) -> bool:
        """Return whether the runs agree. Both directions are tried, because a measure may be one-sided."""
        first, content = outputs[0], partial(_content, part.measure.compare or part.measure.command, name=part.name)
        others = [each for each in outputs if content(each) != content(first)]
        pairs = [(first, first), *((first, other) for other in others), *((other, first) for other in others)]
        return len({self._found(part, *pair).errors[0] for pair in pairs}) == 1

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

    def _baseline(self, part: _Part, reference: Output, *, of_input: bool = False) -> Baseline:
        measure, name = part.measure, "the input" if of_input else part.name
        if of_input and reference.input is None:
            raise BadOutput('against = "input" needs an input file; list the inputs under [inputs]')
        source = replace(reference, files=(Path(reference.input or ""),), names=(name,)) if of_input else reference
        with _named(f"the original's {name}"):
            status = source.file(name).stat()

        def prepared() -> Baseline:
            reading = self._read(measure, name, source, source, strict=True)
            with _named(name):
                return prepare(reading, measure if of_input else measure.as_score())

        return self._cached((part, source, status.st_ino, status.st_size, status.st_mtime_ns), prepared)

    def _cached(self, key: object, make: Callable[[], _Kept]) -> _Kept:
        with self._lock:
            found = self._cache.get(key)
        if found is None:
            found = make()
            with self._lock:
                self._cache[key] = found
        return cast(_Kept, found)


def _names(part: _Part) -> set[str]:
    return {part.name, *_NAMED.findall(part.measure.compare or part.measure.command or "")}


def _content(command: str | None, output: Output, name: str = "") -> tuple[str, ...]:
    """Return digests of all that a reader, or else a command, may read."""
    paths = [output.file(each) for each in (name, *_NAMED.findall(command or "")) if each]
    paths += [*output.files, *dict(output.others).values()] if command else []
    return tuple(map(output.digest, dict.fromkeys(paths)))


def _cache_cost(kept: Baseline | _Found) -> int:
    """Clamped, so that the cache takes any one reading, and at most CACHE_ENTRIES."""
    size = kept.reading.values.nbytes + len(kept.reading.rest) if isinstance(kept, Baseline) else len(kept.rest or "")
    return min(max(size, CACHE_BYTES // CACHE_ENTRIES), CACHE_BYTES)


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
