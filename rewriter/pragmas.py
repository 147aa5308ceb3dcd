"""Pragmas that belong to a loop: nothing may come between them and it, and OpenMP's fix the form of its header."""

import re

from looppunch.rewriter.source import END, Source, is_name

_PARALLEL = re.compile(
    r"#\s*pragma\s+(?:omp\b[^(]*\b(?:for|simd|loop|taskloop|distribute|tile|unroll)|acc\b.*\bloop)\b"
)
_HINT = re.compile(
    r"#\s*pragma\s+(?:GCC\s+(?:unroll|ivdep|novector)|clang\s+loop|(?:no)?(?:unroll|vector)|ivdep|simd|loop)"
)
_COLLAPSE = re.compile(r"\b(?:collapse|ordered)\s*\(\s*([0-9]+\s*\))?")
WHOLE_NEST = 1000  # how many loops a `collapse` covers when its argument is not a plain number


def binds_to_loop(pragma: str) -> bool:
    return bool(_PARALLEL.match(pragma) or _HINT.match(pragma))


def is_openmp(pragma: str) -> bool:
    return bool(re.match(r"#\s*pragma\s+(?:omp|acc)\b", pragma))


def leads_block(pragma: str) -> bool:
    """Whether it must come before every statement of its block."""
    return bool(re.match(r"#\s*pragma\s+(?:STDC|clang\s+fp|float_control)\b", pragma))


def parallel_depth(pragmas: list[str]) -> int:
    """How many loops of a nest these pragmas share out among threads or lanes."""
    depths = [0]
    for pragma in filter(_PARALLEL.match, pragmas):
        depths += [1, *(int(m[1].rstrip(") \t")) if m[1] else WHOLE_NEST for m in _COLLAPSE.finditer(pragma))]
    return max(depths)


def written_pragmas(source: Source, keyword: int) -> tuple[int, list[str]]:
    """The loop's own `#pragma` lines, active or not, and the token at which they start, with any `#if` that holds
    nothing else."""
    first, token, depth = keyword, keyword, 0
    found: list[str] = []
    pending: list[str] = []
    while token > 0 and source.words[token - 1] == END and (directive := source.directive_of(token - 1)):
        token, text = directive.first, source.one_line(directive.first, directive.last)
        if directive.name == "pragma" and binds_to_loop(text):
            pending.append(text)
        elif directive.name == "endif":
            depth += 1
        elif depth and directive.name.startswith(("if", "el")):
            depth -= directive.name.startswith("if")
        elif not depth:
            break
        if pending and not depth:
            first, found, pending = token, pending + found, []
    return (-1 if pending else first), found + pending


def operator_start(source: Source, keyword: int) -> int | None:
    """Where the `_Pragma(…)`, or the macro that stands for one, starts just before a loop."""
    words, token, depth = source.words, keyword - 1, 0
    define = source.directive_of(keyword)
    while token > 0 and (depth or words[token] == ")"):
        depth += (words[token] == ")") - (words[token] == "(")
        token -= 1
    usable = is_name(words[token]) and words[token] not in ("if", "for", "while", "else", "do", "switch")
    return (
        token if usable and token >= (define.body if define else 0) and source.directive_of(token) == define else None
    )
