"""Comments that keep code from being perforated.

`looppunch: protect` covers the statement, function or `#define` that follows it, or the one on whose line it
trails. `looppunch: off` and `looppunch: on` enclose a region.
"""

import re
from dataclasses import dataclass

from looppunch.rewriter.source import END, Source

_COMMENT = re.compile(r"looppunch\s*:\s*(protect|off|on)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Protection:
    """`heads` are the tokens at which a protected statement or function starts; `regions` are ranges of tokens."""

    heads: frozenset[int]
    regions: tuple[range, ...]

    def in_region(self, token: int) -> bool:
        return any(token in region for region in self.regions)


def find_protection(source: Source) -> Protection:
    heads, regions, opened = set(), [], None
    for comment in source.comments:
        match = _COMMENT.search(source.text, comment.start, comment.end)
        if not match:
            continue
        word, token = match[1].lower(), comment.next_token
        if word == "off":
            opened = token if opened is None else opened
        elif word == "on":
            if opened is not None:
                regions.append(range(opened, token))
            opened = None
        else:
            line_start = source.line_start(comment.start)
            while token > 0 and source.starts[token - 1] >= line_start:
                token -= 1
            if token < comment.next_token:
                regions.append(range(token, comment.next_token))
            heads.add(token)
            while token < len(source.words) and (directive := source.directive_of(token)):
                if directive.macro:
                    if token < directive.body:
                        regions.append(range(directive.first, directive.last))
                    break
                token = directive.last + 1
                heads.add(token)
    if opened is not None:
        regions.append(range(opened, len(source.words)))
    return Protection(frozenset(t for t in heads if t < len(source.words) and source.words[t] != END), tuple(regions))
