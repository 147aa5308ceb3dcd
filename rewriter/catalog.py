"""The project's targets: where each is written, and what can be done to it.

A catalog is built once from the outlines of all units. It holds the original bytes, and each target is analysed when it
is first asked about.
"""

import codecs
import hashlib
import posixpath
import re
import zlib
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import permutations, takewhile

from looppunch.rewriter.analyses import Analyses, Analysis, UnitText
from looppunch.rewriter.analysis.branches import Branch
from looppunch.rewriter.analysis.shape import Shape, agreed
from looppunch.rewriter.errors import Refused, SpecError
from looppunch.rewriter.frontend.definitions import is_only_called_in, opening_brace
from looppunch.rewriter.frontend.marking import Mark, MarkedFile, is_loop_keyword
from looppunch.rewriter.frontend.source import LOOP_WORDS, Source, read_source, readable
from looppunch.rewriter.survey import Failure, Survey
from looppunch.rewriter.transforms.registry import STRATEGIES, Offer
from looppunch.rewriter.transforms.spec import Perforation, parse_place

_RUNS_UNCALLED = re.compile(rb"#\s*pragma\s+omp|(?:con|de)structor_*\s*[(),\]]")  # in another thread, or around main


@dataclass(frozen=True)
class Target:
    """The unit of choice: a variant has a setting for each of some targets. Each is one written loop or `if`."""

    id: str
    anchor: str  # finds it again after the lines around it have changed
    file: str
    line: int
    column: int
    end_line: int
    functions: tuple[str, ...]  # that hold it; several if it is in a macro, or in a file that is included twice
    kind: str
    macro: str | None
    parent: str | None
    tag: str  # ends the names of its macros
    suffix: str  # ends the names of its variables
    mark: Mark
    analyses: Analyses = field(compare=False, repr=False)

    @property
    def analysis(self) -> Analysis:
        return self.analyses.of(self.mark)

    @property
    def refused(self) -> str | None:
        return self.analysis.refused

    @property
    def offers(self) -> tuple[Offer, ...]:
        return self.analysis.offers

    @property
    def shape(self) -> Shape | None:
        return self.analysis.shape

    @property
    def is_branch(self) -> bool:
        return self.kind == "if"

    @property
    def function(self) -> str:
        return self.functions[0]

    @property
    def counted(self) -> bool:
        return bool(self.shape and self.shape.count)

    @property
    def strategies(self) -> tuple[str, ...]:
        return tuple(offer.strategy for offer in self.offers if not offer.repairs)

    @property
    def repairs(self) -> tuple[str, ...]:
        return tuple(sorted({repair for offer in self.offers for repair in offer.repairs}))

    @property
    def misfits(self) -> dict[str, str]:
        """Why each strategy and each repair that it does not take does not fit, unless it takes none."""
        if self.refused:
            return {}
        shape, of_loops = self.shape, (each for each in STRATEGIES.values() if each.condition_value is None)
        strategies = {each.name: reason for each in of_loops if shape and (reason := each.refusal(shape))}
        return strategies | dict(self.analysis.misfits)

    def variable(self, word: str) -> str:
        """Return the name of one of its edit's variables."""
        return f"looppunch_{word}_{self.suffix}"


@dataclass(frozen=True)
class Catalog:
    targets: dict[str, Target] = field(default_factory=dict)  # in the order of files and lines
    analyses: Analyses = field(default_factory=Analyses)
    sources: dict[str, bytes] = field(default_factory=dict)
    uncompiled: tuple[str, ...] = ()  # places of loops under an inactive #if or in a macro that is never used
    line_macros: frozenset[str] = frozenset()  # those that expand to __LINE__
    fragments: frozenset[str] = frozenset()  # files that are included inside a function

    @property
    def loops(self) -> dict[str, Target]:
        return {name: target for name, target in self.targets.items() if not target.is_branch}

    @property
    def failures(self) -> list[Failure]:
        """The functions with loops that cannot be parsed."""
        return self.analyses.failures(loop.mark for loop in self.loops.values())

    def shape(self, target: str) -> Shape:
        shape = self.targets[target].shape
        assert shape is not None
        return shape

    def branch(self, target: str) -> Branch:
        branch = self.targets[target].analysis.branch
        assert branch is not None
        return branch

    def keyword(self, target: str) -> int:
        """Return the offset at which a target starts."""
        return (self.targets[target].shape or self.branch(target)).keyword

    def find(self, place: str, *, branch: bool = False) -> Target:
        """Return the loop, or with `branch` the `if`, at `FILE:LINE[:COLUMN]`. A SpecError suggests others."""
        if place in self.targets and self.targets[place].is_branch == branch:
            return self.targets[place]
        file, line, column = parse_place(place)
        file = posixpath.normpath(file)
        in_file = [target for target in self.targets.values() if target.file == file and target.is_branch == branch]
        on_line = [target for target in in_file if target.line == line]
        matches = [target for target in on_line if column in (None, target.column)]
        matches = matches or [target for target in on_line if column == self._column_in_characters(target)]
        if len(matches) == 1:
            return matches[0]
        if matches:
            several = "`if`s" if branch else "loops"
            raise SpecError(f"{place} holds several {several}: choose from {', '.join(each.id for each in matches)}")
        if branch:
            raise SpecError(
                f"no `if` at {place} can be edited. It must be compiled, stand outside any macro's text, hold a call "
                "or a loop, and only compare integer variables with constants"
            )
        if f"{file}:{line}" in self.uncompiled and not on_line:
            raise SpecError(f"the loop at {place} is not compiled: it is under an inactive #if, or its macro is unused")
        if in_file:
            nearest = sorted(in_file, key=lambda target: (abs(target.line - line), target.line))[:3]
            raise SpecError(f"no loop starts at {place}; the nearest are {', '.join(each.id for each in nearest)}")
        alike = [loop.file for loop in self.loops.values() if posixpath.basename(loop.file) == posixpath.basename(file)]
        hint = f"; did you mean {alike[0]}?" if alike else "; paths are relative to the project's root"
        raise SpecError(f"{file} is not a compiled file with loops{hint}")

    def check(self, perforation: Perforation) -> Perforation:
        """Return the perforation under its target's own id, or raise Refused if the target does not take it."""
        if perforation.withdrawal:
            raise Refused(f"{perforation}: {perforation.withdrawal}")
        target, strategy = self.find(perforation.target, branch=perforation.is_of_branch), perforation.strategy
        if target.refused:
            raise Refused(f"{target.id} cannot be perforated: {target.refused}")
        if reason := STRATEGIES[strategy].refusal(target.shape) if target.shape else target.misfits.get(strategy):
            raise Refused(f"{target.id} cannot take {strategy}: {reason}. It can take: {', '.join(target.strategies)}")
        if Offer(strategy, perforation.repairs) not in target.offers:
            fitting = ["+" + "+".join(o.repairs) for o in target.offers if o.strategy == strategy and o.repairs]
            wanted, others = "+" + "+".join(perforation.repairs), ", ".join(fitting) or "none"
            misfits = target.analysis.misfits
            why = next((f": {misfits[name]}" for name in perforation.repairs if name in misfits), "")
            raise Refused(f"{wanted} does not fit {target.id} with {strategy}{why}; repairs that do: {others}")
        if perforation.caller and (reason := self.caller_refusal(target, strategy, perforation.caller)):
            raise Refused(f"{target.id} cannot take {perforation.setting}: {reason}")
        return replace(perforation, target=target.id)

    def check_together(self, perforations: Iterable[Perforation]) -> None:
        """Raise Refused if one of some checked perforations changes code that another one's edit relies on."""
        for outer, inner in permutations(perforations, 2):
            if reason := self._conflict(outer, inner):
                raise Refused(f"{outer} cannot go with {inner}: {reason}")

    def _conflict(self, outer: Perforation, inner: Perforation) -> str | None:
        shape, target = self.targets[outer.target].shape, self.targets[inner.target]
        if shape is None or STRATEGIES[outer.strategy].leaves_loop(shape):
            return None
        is_whole = target.shape and not STRATEGIES[inner.strategy].leaves_loop(target.shape)
        kept = target.shape.keeps if target.shape and is_whole else frozenset()
        if names := sorted(name for mark, name in shape.repeats if mark == target.mark and name not in kept):
            return f"its skipped iterations repeat that code as it is written, for `{readable(names[0])}`"
        if outer.repairs and target.is_branch and target.file == self.targets[outer.target].file:
            is_inside = shape.keyword < self.keyword(target.id) < (shape.end or 0)
            return "its repair is for the body as it is written" if is_inside else None
        return None

    def caller_refusal(self, target: Target, strategy: str, caller: str) -> str | None:
        """Return why an edit cannot be limited to the time in which a function runs, or None if it can."""
        if target.functions == (caller,):
            return f"it is written in {caller}, so it never runs outside it"
        if self.shape(target.id).parallel:
            return "it is an OpenMP loop, whose threads have no caller"
        if target.file in self.fragments:
            return "its file is included inside a function, and so has no place for the count of calls"
        loops = (each for each in self.loops.values() if each is target or caller in each.functions)
        if any(each.shape and each.shape.hides_calls for each in loops):
            return "its unit has `const` or `pure` functions, a `longjmp` or a `musttail`, so calls cannot be counted"
        start = self.function_start(caller)
        return start if isinstance(start, str) else STRATEGIES[strategy].refusal(self.shape(target.id), guard=True)

    def counted_caller(self, perforation: Perforation) -> str | None:
        """Return the function whose calls an edit must count: its caller, unless the loop runs only inside that."""
        target, caller = self.targets[perforation.target], perforation.caller
        start = self.function_start(caller) if caller and not (target.macro or target.functions[1:]) else ""
        if isinstance(start, str) or start[0] != target.file:
            return caller
        for unit in self.units_of(target.file):
            linked, text = self.analyses.outlines[unit].linked, zlib.decompress(self.analyses.units[unit].compressed)
            users = {each.name for each in linked if target.function in each.mentions}
            is_static = any(each.name == target.function and each.is_static and each.id for each in linked)
            if users != {caller} or not is_static or _RUNS_UNCALLED.search(text):
                return caller
        source = _source(target.file, self.sources[target.file])
        return None if is_only_called_in(source, target.function, source.token_at(start[1] - 1)) else caller

    def units_of(self, path: str) -> set[int]:
        """Return the units that compile a file's targets."""
        marks = (each.mark for each in self.targets.values() if each.file == path)
        return {unit for mark in marks for unit, _ in self.analyses.sites[mark]}

    def function_start(self, function: str) -> tuple[str, int] | str:
        """Return the file and the offset just inside a function's body, or the reason why they are not known."""
        own = [each for each in self.loops.values() if function in each.functions and not each.macro]
        if len(files := {each.file for each in own}) != 1:
            return f"{function} is defined in several files" if files else f"no function {function} has a loop"
        source = _source(own[0].file, self.sources[own[0].file])
        braces = {opening_brace(source, function, each.mark[1]) for each in own}
        if len(braces) > 1 or (brace := braces.pop()) is None or not any(each.shape for each in own):
            return f"{function} cannot be parsed, or a macro, an #if or a pragma leaves no place to count its calls"
        return source.path, source.ends[brace]

    def _column_in_characters(self, target: Target) -> int:
        line = self.sources[target.file].splitlines()[target.line - 1]
        return len(line.removeprefix(codecs.BOM_UTF8)[: target.column - 1].decode(errors="replace")) + 1


_source = lru_cache(maxsize=32)(read_source)


def _ids(files: Sequence[MarkedFile], marks: Iterable[Mark]) -> dict[Mark, str]:
    """Return the id of each target, in the order of files and lines. No loop's depends on the `if`s."""
    places = {mark: _place(files[mark[0]].source, mark[1]) for mark in marks}
    on_line = Counter(place[:2] for mark, place in places.items() if not _is_branch(files, mark))
    return {
        mark: branch_id(files[mark[0]].source, mark[1])
        if _is_branch(files, mark)
        else f"{path}:{line}" + (f":{column}" if on_line[path, line] > 1 else "")
        for mark, (path, line, column) in sorted(places.items(), key=lambda item: item[1])
    }


def branch_id(source: Source, token: int) -> str:
    """Return the id of the `if` at a token. It has a column if a loop or another `if` is written on its line."""
    path, line, column = _place(source, token)
    first = bisect_left(source.starts, source.line_start(source.starts[token]))
    on_line = takewhile(lambda t: source.line_of(source.starts[t]) == line, range(first, len(source.words)))
    is_alone = sum(source.words[t] in (*LOOP_WORDS, "if") for t in on_line) == 1
    return f"{path}:{line}" + ("" if is_alone else f":{column}")


def _is_branch(files: Sequence[MarkedFile], mark: Mark) -> bool:
    return files[mark[0]].source.words[mark[1]] == "if"


def build_catalog(files: Sequence[MarkedFile], units: Sequence[UnitText], outlines: Sequence[Survey]) -> Catalog:
    analyses = Analyses([(file.source.path, file.source.text.encode("latin-1")) for file in files], units, outlines)
    sites = analyses.sites
    ids = _ids(files, sites)
    sources = {files[number].source.path: files[number].source for number, _ in ids}
    taken = {word for file in files if "looppunch_" in file.source.text.lower() for word in file.source.words}
    taken = {word.upper() for word in taken if word.lower().startswith("looppunch_")}
    stems = _stems(sources) | _stems({files[mark[0]].source.path for mark in ids if not _is_branch(files, mark)})
    targets, digests = {}, Counter[str]()
    for mark, name in ids.items():
        source = files[mark[0]].source
        targets[name] = _target(source, mark, analyses, ids, stems[source.path], taken, digests)
    return Catalog(
        targets=targets,
        analyses=analyses,
        sources={path: text for path, text in analyses.files if path in sources},
        uncompiled=tuple(place for file in files for place in _uncompiled(file, sites)),
    )


def _place(source: Source, token: int) -> tuple[str, int, int]:
    offset = source.starts[token]
    return source.path, source.line_of(offset), offset - source.line_start(offset) + 1


def _stems(paths: Iterable[str]) -> dict[str, str]:
    """Return a short name in capitals for each file: its stem, or its whole path if two stems are alike."""

    def spelled(text: str) -> str:
        return re.sub(r"[^A-Z0-9]+", "_", text.encode("ascii", "replace").decode().upper()).strip("_") or "FILE"

    stems = {path: spelled(posixpath.splitext(posixpath.basename(path))[0]) for path in paths}
    for longer in (spelled, lambda path: f"{spelled(path)}_{_digest(path)[:6].upper()}"):
        counts = Counter(stems.values())
        stems = {path: stem if counts[stem] == 1 else longer(path) for path, stem in stems.items()}
    return stems


def _digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="backslashreplace")).hexdigest()[:12]


def _target(
    source: Source,
    mark: Mark,
    analyses: Analyses,
    ids: Mapping[Mark, str],
    stem: str,
    taken: set[str],
    digests: Counter[str],
) -> Target:
    """`taken` are the project's own names that look like an edit's. `digests` counts equal loops, for anchors."""
    sites = [site for _, site in analyses.sites[mark]]
    token, last, name = mark[1], max(site.last for site in sites), ids[mark]
    directive, parent = source.directive_of(token), agreed(site.parent for site in sites)
    macro = readable(directive.macro) if directive and directive.macro else None
    # A macro may be expanded inside a loop on the same line of another file, so its variables name their file.
    suffix = (f"{stem.lower()}_" if macro else "") + name[len(source.path) + 1 :].replace(":", "_")
    while any(word.endswith("_" + suffix.upper()) for word in taken):
        suffix += "x"
    path, line, column = _place(source, token)
    digest = _digest(path, macro or sites[0].function, *source.words[token : last + 1])
    digests[digest] += 1
    return Target(
        id=name,
        anchor=f"{digest}.{digests[digest]}",
        file=path,
        line=line,
        column=column,
        end_line=source.line_of(source.starts[last]),
        functions=tuple(dict.fromkeys(site.function for site in sites)),
        kind=source.words[token],
        macro=macro,
        parent=ids[parent] if parent else None,
        tag=suffix.upper() if macro else f"{stem}_{suffix.upper()}",
        suffix=suffix,
        mark=mark,
        analyses=analyses,
    )


def _uncompiled(file: MarkedFile, seen: Mapping[Mark, object]) -> Iterable[str]:
    source = file.source
    for token in sorted(file.marked):
        if is_loop_keyword(source, token) and (file.number, token) not in seen and _starts_real_loop(source, token):
            yield f"{source.path}:{source.line_of(source.starts[token])}"


def _starts_real_loop(source: Source, token: int) -> bool:
    """Whether text that was never parsed surely starts a loop: a `for`, or a `while` that does not end a `do`."""
    words = source.words
    if words[token] != "while":
        return words[token : token + 2] == ["for", "("]
    return words[token - 1] != "}" and words[token + 1 : token + 4] != ["(", "0", ")"]
