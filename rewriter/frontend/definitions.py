"""Finds where a function's body opens, and where it is called, in a file as it is written."""

from looppunch.rewriter.frontend.source import Source

_MUST_COME_FIRST = ("__label__", "STDC", '"STDC')


def opening_brace(source: Source, function: str, inside: int) -> int | None:
    """Return the token that opens a function, given one of its tokens; None unless a declaration can surely follow."""
    words, groups = source.words, source.groups_of(inside)
    for name in range(inside - 1, -1, -1):
        if words[name : name + 2] != [function, "("] or source.directive_of(name):
            continue
        brace = source.partner.get(name + 1, inside) + 1
        if brace < inside and words[brace] == "{" and groups[: len(own := source.groups_of(brace))] == own:
            is_taken = any(word.startswith(_MUST_COME_FIRST) for word in words[brace + 1 : brace + 4])
            return None if is_taken else brace
    return None


def is_only_called_in(source: Source, function: str, brace: int) -> bool:
    """Whether a function's name, under any `#if`, stands only in its declarations and in calls within one block."""
    if f'"{function}"' in source.words:  # as an alias names it
        return False
    depth, is_inside = 0, False
    for token, word in enumerate(source.words):
        depth += (word == "{") - (word == "}")
        is_inside = token == brace or (is_inside and depth > 0)
        is_placed = is_inside or depth == 0
        if word == function and (not is_placed or source.words[token + 1] != "(" or source.directive_of(token)):
            return False
    return True
