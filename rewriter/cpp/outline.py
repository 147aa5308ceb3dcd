"""Finds the functions of a C++ unit by its tokens, so that its loops can be listed and profiled without clang."""

import re
from collections.abc import Iterator

from looppunch.rewriter.frontend.dialect import ANNOTATIONS, TYPE_OPERATORS
from looppunch.rewriter.frontend.source import LOOP_WORDS, is_name
from looppunch.rewriter.frontend.stream import Stream
from looppunch.rewriter.frontend.toplevel import Definition, Outline

_NOT_A_NAME = ANNOTATIONS | TYPE_OPERATORS | {"decltype", "requires", "alignas"}
_CLASS = re.compile(r"\b(?:class|struct|union)\b(?: (?:__\w+|alignas|[])]))*(?: (?:\w+ : : )*(\w+))?")
_NAME = re.compile(r"(?:(\w+) : : )?(operator\b.*|(?:~ )?[^ ]+)$")


def outline_cpp(stream: Stream) -> Outline:
    """An initialiser that holds a lambda counts as a function too."""
    return Outline(list(_functions(stream, range(len(stream.words)), "")))


def _functions(stream: Stream, tokens: range, holder: str) -> Iterator[Definition]:
    """`holder` names the class whose body the tokens are."""
    words, position = stream.words, tokens.start
    start, head, name, is_function = position, list[str](), "", False
    while position < tokens.stop:
        word, after = words[position], max(stream.partner.get(position, 0), position) + 1
        inside, ends = range(position + 1, after - 1), word == ";"
        if word == "template" and words[after] == "<":
            after = _after_angles(stream, after)
        elif not name and _follows_name(head, word):
            name, is_function = _name(head, holder), word == "("
        if word == "{" and ("namespace" in head or head[-1:] in (['"C"'], ['"C++"'])):
            if "namespace" not in head or not stream.is_system(position):
                yield from _functions(stream, inside, "")
            ends = True
        elif word == "{" and not name and (tag := _CLASS.search(" ".join(head))):
            yield from _functions(stream, inside, tag[1] or "")
        elif word == "{" or not LOOP_WORDS.isdisjoint(words[inside.start : inside.stop]):
            yield Definition(name or _name(head, holder), range(start, after), position)
            ends = is_function and word == "{" and words[after : after + 1] not in ([","], ["{"], ["..."], ["catch"])
        head.append(words[after - 1])
        position = after
        if ends:
            start, head, name, is_function = position, [], "", False


def _follows_name(head: list[str], word: str) -> bool:
    """Whether a word opens the parameters or the initialiser of what a head declares, and is in no type."""
    if word not in ("(", "=") or not head or head[-1] in _NOT_A_NAME:
        return False
    return word == "(" if "operator" in head else "<" not in _without_arguments(head)


def _name(head: list[str], holder: str) -> str:
    """Return the name that ends a declaration's head, with its class and without template arguments."""
    own = head.index("operator") if "operator" in head else len(head)
    match = _NAME.search(" ".join([_without_arguments(head[:own]), *head[own:]]))
    name = re.sub(r"\B | \B", "", match[2]) if match else "?"
    return f"{(match and match[1]) or holder}::{name}{'()' * (name == 'operator')}".removeprefix("::")


def _without_arguments(head: list[str]) -> str:
    text, removed = " ".join(head).replace(">>", "> >"), 1
    while removed:
        text, removed = re.subn(r" <[^<>]*>", "", text)
    return text


def _after_angles(stream: Stream, position: int) -> int:
    """Return the position after a template's parameters. A `<` after one of them, or after no name, compares."""
    words, depth, parameters = stream.words, 0, set()
    while position < len(words) and words[position] not in (";", "{"):
        word, before = words[position], words[position - 1]
        parameters |= {before} if word in (",", "=") and depth == 1 else set()
        depth += {"<": is_name(before) and before not in parameters, ">": -1, ">>": -2}.get(word, 0)
        position = max(stream.partner.get(position, 0), position) + 1
        if depth <= 0:
            break
    return position
