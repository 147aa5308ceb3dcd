"""Reads a stretch of C as tokens, with no preprocessor. Comments count as tokens, so only blanks lie between two."""

import re
from functools import cached_property

from looppunch.rewriter.frontend.source import CLOSERS, DIGRAPHS, OPENERS, TOKEN

NEWLINE = r"(?:\r\n|\r(?!\n)|\n)"
_CONTINUATION = rf"\\[ \t]*{NEWLINE}"
_PIECE = re.compile(
    rf"{_CONTINUATION} | (/\*[\s\S]*?(?:\*/|\Z) | //(?:{_CONTINUATION}|[^\r\n])*+ | \xef\xbb\xbf | {TOKEN})", re.VERBOSE
)


class Text:
    def __init__(self, text: str) -> None:
        matches = [match for match in _PIECE.finditer(text) if match.lastindex]
        self.text = text
        self.words = [match[0] for match in matches]
        self.starts = [match.start() for match in matches]
        self.ends = [match.end() for match in matches]

    @cached_property
    def openers(self) -> dict[int, int]:
        """The token that each closing bracket closes. Each branch of an `#if` starts with the same brackets open."""
        found, stack, at_if = {}, list[int](), list[list[int]]()
        words = [DIGRAPHS.get(word, word) for word in self.words]
        for token, word in enumerate(words):
            if word in OPENERS:
                stack.append(token)
            elif word in CLOSERS and stack:
                found[token] = stack.pop()
            elif token and words[token - 1] == "#":
                if word in ("if", "ifdef", "ifndef"):
                    at_if.append(list(stack))
                elif word in ("else", "elif", "elifdef", "elifndef") and at_if:
                    stack = list(at_if[-1])
                elif word == "endif" and at_if:
                    at_if.pop()
        return found

    def closer(self, opener: int) -> int | None:
        return next((token for token, opened in self.openers.items() if opened == opener), None)

    def open_brace(self, tokens: range) -> int | None:
        """Return the last brace that these tokens open and do not close."""
        closed = {opener for closer, opener in self.openers.items() if closer in tokens}
        return next((token for token in reversed(tokens) if self.words[token] == "{" and token not in closed), None)

    def blanks_before(self, token: int) -> range:
        """Return the offsets between a token and the one before it. The token may be one past the last."""
        return range(self.ends[token - 1] if token else 0, [*self.starts[token : token + 1], len(self.text)][0])

    def spelling(self, tokens: range) -> list[str]:
        """Return tokens as they are whatever the layout: a formatter may have wrapped a comment."""
        return [unwrapped(word) if word[:2] == "/*" else word for word in self.words[tokens.start : tokens.stop]]


def unwrapped(comment: str) -> str:
    """Return a comment on one line."""
    return re.sub(rf"(?:[ \t]*\\?{NEWLINE}[ \t]*(?:\*(?!/)[ \t]*)?)+", " ", comment)
