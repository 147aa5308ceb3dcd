"""The plain form of a variant: the same edits, with their numbers in place and nothing of looppunch's around them."""

import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import chain, count
from typing import Any

from looppunch.rewriter.analyses import UnitText
from looppunch.rewriter.catalog import Catalog, Target
from looppunch.rewriter.edit import FileEdit, commented, edit_files
from looppunch.rewriter.emit.edited_file import formatted_text
from looppunch.rewriter.emit.indentation import unit_at
from looppunch.rewriter.emit.inlining import LEVELS, POSTFIX, Inliner
from looppunch.rewriter.emit.line_numbers import LineUses
from looppunch.rewriter.emit.naming import Namer, Vocabulary
from looppunch.rewriter.emit.parts import CLAUSES, LINES, Parts
from looppunch.rewriter.emit.preamble import preamble_start, with_helpers
from looppunch.rewriter.emit.splice import Splice
from looppunch.rewriter.emit.templates import render
from looppunch.rewriter.emit.text import Text
from looppunch.rewriter.frontend.source import is_name, read_source
from looppunch.rewriter.transforms.spec import Perforation

_DRAWN = "looppunch_drawn"  # the function that picks the iterations for `random`
_WRITES = {"++", "--", *(word for word, level in LEVELS.items() if level == LEVELS["="])}


def rewrite_plainly(catalog: Catalog, perforations: Sequence[Perforation]) -> dict[str, bytes]:
    """Return the new bytes of each file that the perforations change."""
    namer = Namer()
    return edit_files(catalog, perforations, lambda path: _PlainFile(catalog, path, namer))


def warnings_on_lines(catalog: Catalog, edited: Mapping[str, bytes]) -> Iterator[str]:
    """Yield a sentence for each plainly edited file in which `__LINE__` has another value than it had."""
    for path, text in edited.items():
        old, new = (LineUses(read_source(path, each), catalog.line_macros) for each in (catalog.sources[path], text))
        if moved := old.lines - new.lines:
            yield f"__LINE__ changes from {path}:{min(moved)} on, as after any patch; the macro form keeps it."


@lru_cache(maxsize=16)
def _vocabulary(unit: UnitText) -> Vocabulary:
    return Vocabulary.of(zlib.decompress(unit.compressed).decode("latin-1"))


class _PlainFile(FileEdit):
    plain = True

    def __init__(self, catalog: Catalog, path: str, namer: Namer) -> None:
        super().__init__(catalog, path)
        self.line_uses = LineUses(self.source, frozenset())  # `__LINE__` moves, as after any patch
        self._namer = namer
        self._sampled: list[Target] = []  # the loops whose edits call _DRAWN

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        """That of the file as it is written, and of each unit that compiles it."""
        analyses, units = self.catalog.analyses, self.catalog.units_of(self.source.path)
        found = [Vocabulary.of(" ".join(self.source.words)), *(_vocabulary(analyses.units[unit]) for unit in units)]
        return Vocabulary(frozenset().union(*(e.names for e in found)), frozenset().union(*(e.loose for e in found)))

    def label(self, setting: str, words: str) -> str:
        return str(render("block.c.j2").plain_label(commented(words)))

    def form_variables(self, target: Target) -> dict[str, Any]:
        """A test is spared only if the body reads all its variables, since a compiler warns of one that is not read."""
        shape, words = self.catalog.shape(target.id), ["", *self.body_words(target), ""]
        threes = zip(words, words[1:], words[2:], strict=False)
        read = {word for before, word, after in threes if before not in ("++", "--") and after not in _WRITES}
        names = filter(is_name, Text(shape.clauses.condition.text).words) if shape.clauses else ()
        return super().form_variables(target) | {
            "spares_test": shape.idle_condition and all(n in read or n.isupper() for n in names)
        }

    def static_parts(self, perforation: Perforation, suffix: str = "") -> Parts:
        parts, target = super().static_parts(perforation), self.catalog.targets[perforation.target]
        inliner, ending = self._inliner(target, parts.texts()), "_" * bool(target.macro)  # its users have names too

        def plain(text: str, beside: int = 0) -> str:
            text = inliner.plain(text, beside)
            if _DRAWN in text:
                self._sampled.append(target)
                text = text.replace(_DRAWN, self._name_of_drawn())
            return self._namer.renamed(text, target.id, target.functions, self._vocabulary.names, ending)

        for slot in LINES:
            lines = (re.split(r"(?<=\))(?= for \()", plain(line)) for line in getattr(parts, slot))
            setattr(parts, slot, list(chain(*lines)))
        for clause in CLAUSES:
            setattr(parts, clause, plain(getattr(parts, clause), LEVELS["<"] if clause == "bound" else 0))
        parts.splices = [replace(splice, text=plain(splice.text, POSTFIX)) for splice in parts.splices]
        return parts

    def static_branch(self, perforation: Perforation) -> list[Splice]:
        comment, *splices = super().static_branch(perforation)
        inliner = self._inliner(self.catalog.targets[perforation.target], [])
        return [comment, *(replace(splice, text=inliner.plain(splice.text)) for splice in splices)]

    def _inliner(self, target: Target, code: Sequence[str]) -> Inliner:
        settings = [f"#define {name} {setting['value']}" for name, setting in self.settings.items()]
        define = self.source.directive_of(target.mark[1])
        loose = self._vocabulary.loose.union(define.parameters if define else ())
        return Inliner("\n".join([*settings, *with_helpers([], code)]), loose.__contains__)

    def assemble_all(self, edits: Mapping[str, Parts]) -> list[Splice]:
        """The comment of a `do` loop whose test alone changes goes beside that test."""
        comments = []
        for name, parts in edits.items():
            shape = self.catalog.shape(name)
            is_alone = [*filter(None, parts.texts())] == [parts.condition] and parts.label.startswith("/*")
            if shape.kind == "do" and shape.clauses and shape.end and is_alone:
                old = f"; was `{commented(shape.clauses.condition.text)}`" * (parts.condition == "0")
                label, parts.label = parts.label.replace(". */", f"{old}. */"), ""
                comments.append(Splice(shape.end, shape.end, " " + label, closes=True, owner=shape.keyword, wraps=True))
        return super().assemble_all(edits) + comments

    def calls_of(self, function: str) -> str:
        """Its name is the same in every file, so it is one that none of them has."""
        self.counted.setdefault(function, False)
        names = (f"inside_{function}{number or ''}" for number in count())
        units = (zlib.decompress(unit.compressed) for unit in self.catalog.analyses.units)
        texts = [text for text in chain(self.catalog.sources.values(), units) if f"inside_{function}".encode() in text]
        return next(name for name in names if not any(name.encode() in text for text in texts))

    def named(self, text: str, function: str) -> str:
        return self._namer.renamed(text, function, [function], self._vocabulary.names, "")

    def _name_of_drawn(self) -> str:
        """Return a name that it has in no other file, since one unit may read both."""
        return self._namer.renamed(_DRAWN, self.source.path, [""], self._vocabulary.names, "")

    def _definitions(self) -> Iterator[str]:
        yield from self.counters_of_calls()
        if self._sampled:
            is_used = any(not self.source.groups_of(each.mark[1]) for each in self._sampled)
            scope = "file" if is_used and self.may_define_statics() else "header"
            unit = unit_at(self.source, self.catalog.keyword(self._sampled[0].id))
            yield self.named(render("definitions.c.j2").drawn(self._name_of_drawn(), scope, unit), self.source.path)

    def finish(self, splices: list[Splice], tags: Mapping[int, str] | None = None) -> bytes:
        """Definitions go after the file's first `#include`s."""
        source, words = self.source, self.source.words
        code = next((token for token in range(len(words)) if not source.directive_of(token)), len(words))
        includes = [e.last for e in source.directives_between(-1, code) if e.name == "include"]
        includes = [source.line_of(source.ends[last]) for last in includes if not source.groups_of(last)]
        is_outside = includes and self.is_read_once() and words.count("{") == words.count("}")
        at = source.line_starts[includes[-1]] if is_outside else preamble_start(source)
        for comment in source.comments:  # one may run on from the line of the `#include`
            at = source.line_starts[source.line_of(comment.end - 1)] if comment.start < at < comment.end else at
        definitions = [Splice(at, at, text, indent="", owner=-1) for text in self._definitions()]
        return formatted_text(source, [*definitions, *splices]).encode("latin-1")
