"""The way from a loop's preprocessed tokens back to its written text. This is the same for C and C++."""

from dataclasses import dataclass
from functools import cached_property

from looppunch.rewriter.frontend.alignment import Alignment
from looppunch.rewriter.frontend.pragmas import loop_pragmas
from looppunch.rewriter.frontend.source import Source, is_name
from looppunch.rewriter.frontend.stream import Stream

_TIGHT_BEFORE = frozenset((")", "]", "[", ",", ";", ".", "->"))
_TIGHT_AFTER = frozenset(("(", "[", ".", "->"))


@dataclass(frozen=True)
class Excerpt:
    """Bytes `start` to `end` of the loop's file, and their text on one line."""

    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Written:
    stream: Stream
    positions: range
    source: Source
    keyword: int  # the written token
    alignment: Alignment
    parallel: bool  # OpenMP shares it out among threads or lanes

    @property
    def pragmas(self) -> list[str]:
        """The loop's own pragmas, with OpenMP's whether or not the build enables them."""
        return loop_pragmas(self.stream.pragmas.get(self.positions.start, []), self.source, self.keyword)

    @property
    def inner_pragmas(self) -> list[str]:
        """Those in its body, whether or not the build enables them."""
        inside, source = self.positions[1:], self.source
        lines = source.directives_between(self.keyword, self.alignment.lasts.get(inside[-1], self.keyword))
        written = [source.one_line(each.first, each.last) for each in lines if each.name == "pragma"]
        return written + [text for at, texts in self.stream.pragmas.items() if at in inside for text in texts]

    @cached_property
    def redefines_macros(self) -> bool:
        last = max(self.alignment.lasts.values(), default=self.keyword)
        return any(d.name in ("define", "undef") for d in self.source.directives_between(self.keyword, last))

    def line_at(self, position: int) -> int:
        """Return the line of one of the loop's tokens, or that of the macro's use which holds it."""
        firsts = self.alignment.firsts
        token = next((firsts[at] for at in range(position, self.positions.start, -1) if at in firsts), self.keyword)
        return self.source.line_of(self.source.starts[token])

    def excerpt_at(self, positions: range) -> Excerpt | None:
        """Return where tokens are written; None if they are only part of a macro's text, or hold a directive."""
        tokens = self.alignment.tokens(self._widened(positions))
        if tokens is None or self.source.directives_between(*tokens):
            return None
        return Excerpt(self.source.starts[tokens[0]], self.source.ends[tokens[1]], self.source.one_line(*tokens))

    def text_at(self, positions: range) -> str:
        """Return code to use anywhere in the loop: the written text, or else the expanded tokens."""
        excerpt, words, positions = self.excerpt_at(positions), self.stream.words, self._widened(positions)
        if excerpt and not self.redefines_macros:
            return excerpt.text
        apart = {at for at in positions[1:] if at not in self.stream.glued and not _is_tight(words[at - 1], words[at])}
        return "".join(" " * (at in apart) + words[at] for at in positions)

    def operand_at(self, extent: range, is_primary: bool) -> str:
        """Return an expression's text, in parentheses unless it is safe after a cast and beside any operator."""
        text, positions = self.text_at(extent), self._widened(extent)
        tokens = self.alignment.tokens(positions)
        from_macro = tokens is not None and positions.start not in self.alignment.literal
        in_define = self.source.directive_of(self.keyword) is not None
        # A macro's parameter may be a plain name in one use and a sum in the next.
        if (is_primary or positions != extent) and not (from_macro and in_define):
            return text
        return text if text[0] == "(" and tokens and self.source.partner.get(tokens[0]) == tokens[1] else f"({text})"

    def is_compiled_with(self, positions: range) -> bool:
        """Whether tokens are compiled whenever the loop is, and not under an `#if` of their own."""
        tokens = self.alignment.tokens(positions)
        return not tokens or self.source.groups_of(tokens[0]) == self.source.groups_of(self.keyword)

    def _widened(self, positions: range) -> range:
        """Add any parentheses that a macro puts around tokens, so that `N` stays `N` in an edit."""
        stream, wider = self.stream, positions
        while self.alignment.tokens(wider) is None:
            before = wider.start - 1
            if stream.words[before] != "(" or stream.partner[before] != wider.stop or before in self.alignment.literal:
                return positions
            wider = range(before, wider.stop + 1)
        return wider


def _is_tight(before: str, word: str) -> bool:
    follows_name = word in ("++", "--", "(") and is_name(before)
    return word in _TIGHT_BEFORE or before in _TIGHT_AFTER or follows_name
