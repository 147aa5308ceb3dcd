"""Drops the functions of system headers that a preprocessed C unit never names.

They are most of a usual unit's text, and nearly all of one that includes <immintrin.h>. What is dropped is a plain
prototype or an inline definition, neither of which makes code. Everything else stays, and so does every directive.
"""

import re
from functools import lru_cache
from typing import NamedTuple


def _nested(opener: str, inside: str, closer: str, depth: int) -> str:
    deeper = f"|{_nested(opener, inside, closer, depth - 1)}" if depth else ""
    return f"{opener}(?:{inside}{deeper})*+{closer}"


_PLAIN = r"""[^{};"'\n]++|\n(?:\#.*)?|"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
_PARENTHESES = _nested(r"\(", r"[^()]++", r"\)", 5)
_BLOCK = _nested(r"\{", _PLAIN + "|;", r"\}", 8)
_DECLARATION = re.compile(rf"((?:{_PLAIN})*+)(?:;|{_BLOCK})")
_ANNOTATION = re.compile(rf"__(?:attribute|asm)__\s*{_PARENTHESES}")
_HEAD = re.compile(rf"[\w\s*]*?\b(\w++)\s*{_PARENTHESES}\s*", re.ASCII)
_HAS_EFFECT = re.compile(r"\b_*(?:typedef|alias|weakref|ifunc|constructor|destructor|used|retain)_*\b")
_ENTERS_HEADER = re.compile(r'\n# \d+ ".*" 1 3(?: 4)?(?=\n)')
_BACK_IN_PROJECT = re.compile(r'\n# \d+ ".*"(?: [12])?(?=\n)')
_DIRECTIVE = re.compile(r"\n#.*")
_NAME = re.compile(r"(?<![\w$])[A-Za-z_][\w$]*", re.ASCII)


class _Declaration(NamedTuple):
    text: str
    function: str | None  # its name, if it may be dropped
    directives: str
    names: frozenset[str]


def without_unused_functions(text: str) -> str:
    if "\n#define __cplusplus " in text:
        return text
    parts: list[_Declaration] = []
    done = 0
    while (start := _ENTERS_HEADER.search(text, done)) and (end := _BACK_IN_PROJECT.search(text, start.end())):
        parts += [_kept(text[done : start.start()]), *_declarations(text[start.start() : end.start()])]
        done = end.start()
    parts.append(_kept(text[done:]))
    needed = {name for part in parts if not part.function for name in part.names}
    while more := {name for part in parts if part.function in needed for name in part.names} - needed:
        needed |= more
    return "".join(part.text if not part.function or part.function in needed else part.directives for part in parts)


def _kept(text: str) -> _Declaration:
    return _Declaration(text, None, "", frozenset(_NAME.findall(re.sub("\n#define .*", "", text))))


@lru_cache(maxsize=64)
def _declarations(headers: str) -> list[_Declaration]:
    """Cut the text of system headers into declarations. With a mark in it, some of it is the project's."""
    found, done, is_marked = [], 0, "`@" in headers
    while not is_marked and (match := _DECLARATION.match(headers, done)):
        found.append(_declaration(match[0], len(match[1])))
        done = match.end()
    return [*found, _kept(headers[done:])]


@lru_cache(maxsize=1 << 14)
def _declaration(text: str, head_size: int) -> _Declaration:
    head = _DIRECTIVE.sub("", text[:head_size])
    function, words = _HEAD.fullmatch(_ANNOTATION.sub(" ", head)), set(_NAME.findall(head))
    is_inline = ("static" in words and "inline" in head) or "__gnu_inline__" in words
    makes_no_code = "extern" in words if text.endswith(";") else is_inline
    has_own_pragma = re.search(r"\n#pragma (?!GCC (?:diag|target|push|pop|visib)|clang (?:diag|attribute))", text)
    if not function or not makes_no_code or has_own_pragma or _HAS_EFFECT.search(head):
        return _kept(text)
    return _kept(text)._replace(function=function[1], directives="".join(_DIRECTIVE.findall(text)) + "\n")
