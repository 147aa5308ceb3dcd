"""Analyses a function's loops when they are first asked about, since a tune needs only the few that are hot.

Each unit is kept as its marked, preprocessed text, so this needs neither the compiler nor the project's files again.
"""

import threading
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from looppunch.rewriter.analysis.branches import Branch
from looppunch.rewriter.analysis.shape import Shape, agreed, merge
from looppunch.rewriter.cpp.outline import outline_cpp
from looppunch.rewriter.cpp.survey import CppSurveyor
from looppunch.rewriter.frontend.marking import Mark, MarkedFile, mark_file
from looppunch.rewriter.frontend.semantics import Program
from looppunch.rewriter.frontend.stream import read_stream
from looppunch.rewriter.survey import Failure, Occurrence, Survey, Surveyor
from looppunch.rewriter.transforms.registry import REPAIRS, STRATEGIES, Offer, offers_for

_LOCK = threading.RLock()


@dataclass(frozen=True)
class UnitText:
    compressed: bytes
    strict_declarations: bool  # the build warns of a declaration after a statement
    is_cpp: bool

    @classmethod
    def of(cls, text: str, strict_declarations: bool) -> "UnitText":
        return cls(zlib.compress(text.encode("latin-1"), 1), strict_declarations, "\n#define __cplusplus " in text)


@lru_cache(maxsize=2)
def program_of(unit: UnitText) -> Program:
    stream = read_stream(zlib.decompress(unit.compressed).decode("latin-1"))
    return Program(stream, outline_cpp(stream) if stream.is_cpp else None)


def surveyor_of(unit: UnitText, files: Mapping[int, MarkedFile]) -> Surveyor:
    return (CppSurveyor if unit.is_cpp else Surveyor)(program_of(unit), files, unit.strict_declarations)


@dataclass(frozen=True)
class Analysis:
    """What holds at all the sites of one loop, or of one `if`."""

    refused: str | None  # why it has no offers
    offers: tuple[Offer, ...]
    shape: Shape | None
    findings: Mapping[str, Any]  # of each repair that all its sites agree on
    misfits: Mapping[str, str]  # why each other repair does not fit, or each other strategy of an `if`
    branch: Branch | None = None


class Task(NamedTuple):
    """Some functions of one unit, each named by the position of its brace; or an `if`, by its own position."""

    unit: int
    braces: tuple[int, ...]


@dataclass
class Analyses:
    """`files` are the paths and bytes of the marked files, by number. `outlines` are the units' surveys, unanalysed."""

    files: Sequence[tuple[str, bytes]] = ()
    units: Sequence[UnitText] = ()
    outlines: Sequence[Survey] = ()
    sites: dict[Mark, list[tuple[int, Occurrence]]] = field(default_factory=dict)  # each with its unit
    _surveys: dict[tuple[int, int], Survey] = field(default_factory=dict)  # by unit and brace
    _merged: dict[Mark, Analysis] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for unit, outline in enumerate(self.outlines):
            for occurrence in outline.occurrences:
                self.sites.setdefault(occurrence.mark, []).append((unit, occurrence))

    def of(self, mark: Mark) -> Analysis:
        with _LOCK:
            if mark not in self._merged:
                self._complete(self.tasks([mark]))
                self._merged[mark] = _merge([self._analysed(unit, site) for unit, site in self.sites[mark]])
            return self._merged[mark]

    def is_cpp(self, mark: Mark) -> bool:
        return any(self.units[unit].is_cpp for unit, _ in self.sites[mark])

    def failures(self, marks: Iterable[Mark] | None = None) -> list[Failure]:
        """Return the functions that cannot be parsed, among those with these loops; by default, among all."""
        with _LOCK:
            everything = [Task(unit, tuple(outline.braces)) for unit, outline in enumerate(self.outlines)]
            self._complete(everything if marks is None else self.tasks(marks))
            found = {each for survey in (*self.outlines, *self._surveys.values()) for each in survey.failures}
        return sorted(found, key=lambda failure: (failure.file, failure.line, failure.function))

    def tasks(self, marks: Iterable[Mark]) -> list[Task]:
        """Return the work that is still needed for these loops. `perform` may do it in another process."""
        waiting: dict[int, dict[int, None]] = {}
        for unit, site in (pair for mark in marks for pair in self.sites[mark]):
            if not site.refused and (unit, site.analysed_at) not in self._surveys:
                waiting.setdefault(unit, {})[site.analysed_at] = None
        return [Task(unit, tuple(braces)) for unit, braces in waiting.items()]

    def perform(self, task: Task) -> list[Survey]:
        unit = self.units[task.unit]
        program = program_of(unit)
        files = {n: mark_file(n, *self.files[n]) for n in {mark[0] for _, mark in program.stream.marks}}
        return surveyor_of(unit, files).analyse(task.braces)

    def accept(self, task: Task, surveys: Sequence[Survey]) -> None:
        self._surveys.update(((task.unit, brace), each) for brace, each in zip(task.braces, surveys, strict=True))

    def _complete(self, tasks: Iterable[Task]) -> None:
        for task in tasks:
            self.accept(task, self.perform(task))

    def _analysed(self, unit: int, site: Occurrence) -> Occurrence:
        found = [] if site.refused else self._surveys[unit, site.analysed_at].occurrences
        return next((each for each in found if each.position == site.position), site)


def _merge(sites: Sequence[Occurrence]) -> Analysis:
    refused = next((site.refused for site in sites if site.refused), None)
    if any(site.is_branch for site in sites):
        return _of_branch(refused or agreed(site.branch for site in sites) or "its uses differ")
    shape = None if refused else merge([site.shape for site in sites if site.shape])
    outcomes = {repair: _agreed_finding([site.findings.get(repair) for site in sites]) for repair in REPAIRS}
    findings = {repair: found for repair, found in outcomes.items() if found and not isinstance(found, str)}
    offers = tuple(offers_for(shape, findings)) if shape else ()
    if shape and not offers:
        refused = "; ".join(dict.fromkeys([each.refusal(shape) or "" for each in STRATEGIES.values()][:2]))
    misfits = {repair: reason for repair, reason in outcomes.items() if isinstance(reason, str)}
    return Analysis(refused, offers, shape, findings, misfits)


def _of_branch(branch: Branch | str) -> Analysis:
    if isinstance(branch, str):
        return Analysis(branch, (), None, {}, {})
    values = {name: each.condition_value for name, each in STRATEGIES.items()}
    reasons = {name: branch.refusals[value] for name, value in values.items() if value is not None}
    misfits = {name: reason for name, reason in reasons.items() if reason}
    offers = tuple(Offer(name, ()) for name in reasons if name not in misfits)
    refused = None if offers else "; ".join(f"for {name}, {reason}" for name, reason in misfits.items())
    return Analysis(refused, offers, None, {}, misfits, branch)


def _agreed_finding(findings: list[Any]) -> Any:
    """Return what a repair found at all of a loop's sites, or a reason why it does not fit them all."""
    reason = next((found for found in findings if isinstance(found, str)), None)
    return reason or agreed(findings) or ("its uses call for different code" if any(findings) else None)
