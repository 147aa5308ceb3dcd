"""Pragmas that belong to a loop: nothing may come between them and it, and OpenMP's fix the form of its header."""

import re

from looppunch.rewriter.frontend.source import END, HEADER_WORDS, Source, is_name

_PARALLEL = re.compile(
    r"#\s*pragma\s+(?:omp\b[^(]*\b(?:for|simd|loop|taskloop|distribute|tile|unroll)|acc\b.*\bloop)\b"
)
_HINT = re.compile(
    r"#\s*pragma\s+(?:GCC\s+(?:unroll|ivdep|novector)|clang\s+loop|(?:no)?(?:unroll|vector)|ivdep|simd|loop)"
)
_COLLAPSE = re.compile(r"\b(?:collapse|ordered)\s*\(\s*([0-9]+\s*\))?")
_WHOLE_NEST = 1000  # how many loops a `collapse` covers when its argument is not a plain number


def binds_to_loop(pragma: str) -> bool:
    return bool(_PARALLEL.match(pragma) or _HINT.match(pragma))


def is_openmp(pragma: str) -> bool:
    return bool(re.match(r"#\s*pragma\s+(?:omp|acc)\b", pragma))


def leads_block(pragma: str) -> bool:
    """Whether a pragma must come before every statement of its block."""
    return bool(re.match(r"#\s*pragma\s+(?:STDC|clang\s+fp|float_control)\b", pragma))


def _words(pragma: str) -> set[str]:
    return set(re.findall(r"\w+", re.sub(r"\(.*?\)", " ", pragma)))


def joins_threads(pragma: str) -> bool:
    """Whether an OpenMP construct is entered by one thread, and is over when that thread goes on."""
    words = _words(pragma)
    starts_own = "parallel" in words or ("simd" in words and "for" not in words)
    return starts_own and words.isdisjoint(("nowait", "nogroup", "teams", "distribute"))


def ends_on_one_thread(pragmas: list[str]) -> bool:
    """Whether one thread runs the code after a parallel loop. After a bare `omp for`, the whole team does."""
    own = list(filter(is_openmp, pragmas))
    return len(own) == 1 and joins_threads(own[0])


def ties_iterations(pragmas: list[str]) -> str | None:
    """Return the clause of an OpenMP loop that makes its iterations wait for one another, if it has one."""
    shared = " ".join(filter(_PARALLEL.match, pragmas))
    clause = re.search(r"\b(?:inscan|lastprivate|linear)\b|\bordered(?=\s*\()", shared)
    return clause[0] if clause else None


def parallel_depth(pragmas: list[str]) -> int:
    """Return how many loops of a nest these pragmas share out among threads or lanes."""
    depths = [0]
    for pragma in filter(_PARALLEL.match, pragmas):
        depths += [1, *(int(m[1].rstrip(") \t")) if m[1] else _WHOLE_NEST for m in _COLLAPSE.finditer(pragma))]
    return max(depths)


def written_pragmas(source: Source, keyword: int) -> tuple[int, list[str]]:
    """Return the first token of a loop's `#pragma` lines, active or not, and their texts. An `#if` that holds only
    such lines counts as part of them; the token is -1 if one holds more."""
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


def loop_pragmas(seen: list[str], source: Source, keyword: int) -> list[str]:
    """Return the pragmas that the build has `seen` on a loop if they share it out, and else the written ones."""
    return seen if parallel_depth(seen) else written_pragmas(source, keyword)[1]


def operator_start(source: Source, keyword: int) -> int | None:
    """Return the first token of the `_Pragma(…)`, or of a macro for one, that is just before a loop."""
    words, token, define = source.words, keyword - 1, source.directive_of(keyword)
    while words[token] == ")" and token in source.partner:
        token = source.partner[token] - 1
    usable = is_name(words[token]) and words[token] not in (*HEADER_WORDS, "else", "do")
    is_near = token >= (define.body if define else 0) and source.directive_of(token) == define
    return token if usable and is_near else None
