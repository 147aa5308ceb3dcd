"""Cuts a unit into its top-level declarations and functions, and indexes them by the names that they declare.

This works on tokens, so it costs little for the thousands of declarations in system headers. Only those that a
loop's function refers to are ever parsed.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from looppunch.rewriter.frontend.c23 import BLANK
from looppunch.rewriter.frontend.dialect import ANNOTATIONS, BUILTIN_TYPES, MODIFIERS, TAGS, TYPE_OPERATORS, TYPE_WORDS
from looppunch.rewriter.frontend.source import OPENERS, is_name
from looppunch.rewriter.frontend.stream import Stream, split_at


@dataclass(frozen=True)
class Definition:
    """A function: `tokens` run from its specifiers to its closing brace, and `brace` opens its body."""

    name: str
    tokens: range
    brace: int


@dataclass
class Outline:
    functions: list[Definition] = field(default_factory=list)
    declarations: dict[str, range] = field(default_factory=dict)  # by name; a tag's name is "struct NAME"
    typedefs: set[str] = field(default_factory=set)


def outline(stream: Stream) -> Outline:
    result = Outline(typedefs=set(BUILTIN_TYPES))
    for tokens, brace in _chunks(stream):
        if brace:
            name = next(_declared_names(stream, range(tokens.start, brace), result.typedefs), "?")
            result.functions.append(Definition(name, tokens, brace))
        else:
            result.declarations.update(dict.fromkeys(declared_names(stream, tokens, result), tokens))
    return result


def declared_names(stream: Stream, tokens: range, result: Outline) -> list[str]:
    """Return the names that a declaration declares, and add those of types to the outline."""
    names = list(_declared_names(stream, tokens, result.typedefs))
    words = stream.words[tokens.start : min(tokens.stop, tokens.start + 2000)]
    if "typedef" in words:
        result.typedefs.update(names)
    if "{" in words and not TAGS.isdisjoint(words):
        names += _tags_and_enumerators(stream, tokens)
    return names


def _chunks(stream: Stream) -> list[tuple[range, int | None]]:
    """Return the tokens of each top-level declaration or function; a function comes with its opening brace."""
    words, partner = stream.words, stream.partner
    chunks: list[tuple[range, int | None]] = []
    start = position = 0
    previous, initialised = "", False
    while position < len(words):
        word = words[position]
        if word in ANNOTATIONS and position + 1 in partner:
            position = max(partner[position + 1], position) + 1
            continue
        after = partner.get(position, len(words) - 1) + 1 if word in OPENERS else position + 1
        is_body = word == "{" and not initialised and previous in (")", "]", "")
        if is_body or word == ";":
            if is_body and position == start:
                start = _old_style_start(stream, chunks, start)
            chunks.append((range(start, after), position if is_body else None))
            start, previous, initialised = after, "", False
        else:
            previous, initialised = words[after - 1], initialised or word == "="
        position = after
    return chunks


def _old_style_start(stream: Stream, chunks: list[tuple[range, int | None]], brace: int) -> int:
    """Return where a K&R definition starts, and remove the chunks that its head and parameters were mistaken for."""
    words = stream.words
    for index in range(len(chunks) - 1, max(len(chunks) - 128, -1), -1):
        tokens, body = chunks[index]
        if body:
            break
        for position in tokens:
            close = stream.partner.get(position, 0)
            if words[position] == "(" and close > position + 1 and is_name(words[position - 1]):
                names = words[position + 1 : close : 2]
                listed = all(map(is_name, names)) and set(words[position + 2 : close : 2]) <= {","}
                if listed and words[close + 1] not in ANNOTATIONS and set(names) & set(words[close + 1 : tokens.stop]):
                    del chunks[index:]
                    return tokens.start
    return brace


def _declared_names(stream: Stream, tokens: range, typedefs: set[str]) -> Iterator[str]:
    words, partner = stream.words, stream.partner
    typed = False
    for declarator in split_at(words, partner, tokens, ","):
        position, after_tag = declarator.start, False
        while position < declarator.stop:
            word = words[position]
            if word in ANNOTATIONS or word in TYPE_OPERATORS:
                if words[position + 1] == "(":
                    position = partner.get(position + 1, position)
                    typed = typed or word in TYPE_OPERATORS
            elif word in ("{", "["):
                position, after_tag = partner.get(position, position), False
            elif word in TAGS or word in TYPE_WORDS or word in BUILTIN_TYPES:
                typed, after_tag = True, word in TAGS
            elif word not in MODIFIERS and is_name(word):
                if not after_tag and (typed or word not in typedefs):
                    yield word
                    break
                typed, after_tag = True, False
            position += 1


def _tags_and_enumerators(stream: Stream, tokens: range) -> Iterator[str]:
    words, partner = stream.words, stream.partner
    for position in tokens:
        if words[position] not in TAGS:
            continue
        after, tag = position + 1, None
        while words[after] in ANNOTATIONS and after + 1 in partner:
            after = partner[after + 1] + 1
        if is_name(words[after]):
            tag, after = words[after], after + 1
        while words[after] == BLANK:
            after += 1
        if words[after] != "{" or after not in partner:
            continue
        if words[position] == "enum":
            parts = split_at(words, partner, range(after + 1, partner[after]), ",")
            yield from (words[part.start] for part in parts if part)
        elif tag:
            yield f"struct {tag}"
