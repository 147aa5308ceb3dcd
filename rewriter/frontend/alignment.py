"""Lines up a loop's preprocessed tokens with the text that was written, so that edits land on the original bytes.

The written tokens, from the loop's keyword on, are read as a pattern: a plain token stands for itself, and a use
of a macro or of a macro's parameter stands for any run of tokens. Marks pin the pattern to the stream at every
`;` and brace, so only short stretches need matching. A boundary that could lie in two places is left unmapped, and
whatever needs it is refused or done another way.
"""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field

from looppunch.rewriter.frontend.marking import MarkedFile
from looppunch.rewriter.frontend.source import CLOSERS, END, OPENERS, Source, word_set
from looppunch.rewriter.frontend.stream import Stream

_KEYWORDS = word_set("for while do if else switch return break continue goto case default sizeof")
_MAX_WORK = 200_000


@dataclass(frozen=True)
class _Item:
    """Written tokens `first` to `last`; `word` is None where they expand to something unknown."""

    first: int
    last: int
    word: str | None


@dataclass
class Alignment:
    """The written token that starts, and the one that ends, at each stream position where that is known."""

    firsts: dict[int, int] = field(default_factory=dict)
    lasts: dict[int, int] = field(default_factory=dict)
    literal: set[int] = field(default_factory=set)  # positions that hold a token as it was written

    def record(self, item: _Item, start: int, stop: int) -> None:
        if start < stop:
            self.firsts[start], self.lasts[stop - 1] = item.first, item.last
            if item.word is not None:
                self.literal.add(start)

    def tokens(self, positions: range) -> tuple[int, int] | None:
        first, last = self.firsts.get(positions.start), self.lasts.get(positions.stop - 1)
        return None if first is None or last is None or first > last else (first, last)


def align(stream: Stream, file: MarkedFile, keyword: int, loop: range, limit: int) -> Alignment:
    """Align `loop`, which starts at the written token `keyword`, in a function that ends at `limit`."""
    alignment, pattern, position = Alignment(), [], loop.start  # type: Alignment, list[_Item], int
    own = stream.positions[file.number, keyword]
    for item in _items(stream, file, keyword, range(loop.start, limit + 1)):
        if item.first in file.marked and pattern:
            found = stream.positions.get((file.number, item.first), [])
            index = start = bisect_left(found, position + (pattern[0].word is not None))
            # The same macro may be used inside its own argument; pass over the marks of those inner uses.
            while (
                index < len(found) and bisect_left(own, found[index]) - bisect_left(own, position + 1) > index - start
            ):
                index += 1
            if index == len(found) or found[index] > limit + 1:
                break
            _match(stream, pattern, range(position, found[index]), alignment)
            pattern, position = [], found[index]
            if position >= loop.stop:
                return alignment
        if item.word == END:
            break
        pattern.append(item)
    for item in pattern:  # no mark closes the last stretch, so only its plain beginning is certain
        if position >= loop.stop or item.word != stream.words[position]:
            break
        alignment.record(item, position, position + 1)
        position += 1
    return alignment


def _items(stream: Stream, file: MarkedFile, keyword: int, reach: range) -> Iterator[_Item]:
    """Yield the pattern: the written tokens from `keyword` on, without directives and inactive `#if` groups."""
    source, words = file.source, file.source.words
    define = source.directive_of(keyword)
    parameters = define.parameters if define else ()
    token, active = keyword, True
    while token < len(words):
        word = words[token]
        if word == "#" and not define and (directive := source.directive_of(token)):
            if directive.name.startswith(("include", "embed")) and active:
                yield _Item(token, directive.last, None)
            token = directive.last + 1
            found = stream.positions.get((file.number, token), [])
            active = token not in file.marked or any(reach.start < position <= reach.stop for position in found)
            continue
        last = token
        if active:
            is_macro = word in parameters or (word in stream.macros and word not in _KEYWORDS)
            if is_macro or word in ("#", "_Pragma") or word.startswith("__") or words[token + 1 : token + 2] == ["##"]:
                last = _use_end(source, token)
                yield _Item(token, last, None)
            else:
                yield _Item(token, token, word)
        token = last + 1


def _use_end(source: Source, token: int) -> int:
    """Return the last token of a macro's use: past anything that is pasted to it, and past its arguments."""
    words = source.words
    token += words[token] == "#"
    while words[token + 1 : token + 2] == ["##"]:
        token += 2
    while (close := source.partner.get(token + 1, 0)) > token + 1 and END not in words[token:close]:
        token = close
    return token


def _match(stream: Stream, pattern: list[_Item], positions: range, alignment: Alignment) -> None:
    words = stream.words
    start, stop, low, high = positions.start, positions.stop, 0, len(pattern)
    while low < high and start < stop and pattern[low].word == words[start]:
        alignment.record(pattern[low], start, start + 1)
        low, start = low + 1, start + 1
    if low < high and pattern[low].word is not None:
        return  # the text is not what the stream holds, so trust nothing more of it
    while low < high and start < stop and pattern[high - 1].word == words[stop - 1]:
        alignment.record(pattern[high - 1], stop - 1, stop)
        high, stop = high - 1, stop - 1
    if high - low == 1 and pattern[low].word is None:
        alignment.record(pattern[low], start, stop)
    elif low < high and (high - low) * (stop - start) < _MAX_WORK:
        _match_uses(stream, pattern[low:high], range(start, stop), alignment)


def _match_uses(stream: Stream, pattern: list[_Item], positions: range, alignment: Alignment) -> None:
    """Match a pattern with several uses of macros, each of which stands for a run with balanced brackets."""
    words, stop = stream.words, positions.stop

    def ends(item: _Item, start: int) -> Iterator[int]:
        if item.word is not None:
            yield from [start + 1] if start < stop and words[start] == item.word else []
            return
        while start <= stop:
            yield start
            if start == stop or words[start] in CLOSERS:
                return
            start = (stream.partner.get(start, stop) if words[start] in OPENERS else start) + 1

    reached = [{positions.start}]
    for item in pattern:
        reached.append({end for start in reached[-1] for end in ends(item, start)})
    reached[-1] &= {stop}
    for index in range(len(pattern) - 1, -1, -1):
        reached[index] = {s for s in reached[index] if not reached[index + 1].isdisjoint(ends(pattern[index], s))}
    for item, starts, stops in zip(pattern, reached, reached[1:], strict=False):
        if len(starts) == len(stops) == 1:
            alignment.record(item, min(starts), min(stops))
