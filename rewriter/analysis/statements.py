"""Reads a function of a layout as a flat list of statements, each with its condition and whether it ran.

This works on tokens and knows no types, so it is fast enough for all that runs under a program's outermost loop.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from looppunch.rewriter.analysis.expressions import Expression, Words
from looppunch.rewriter.frontend.layout import PROBE
from looppunch.rewriter.frontend.source import CLOSERS, OPENERS, TOKEN, is_name, pair_brackets
from looppunch.rewriter.frontend.stream import split_at, statement_end

JUMPS = ("return", "goto", "break", "continue")
_TOKEN = re.compile(TOKEN, re.VERBOSE)


@dataclass(eq=False)
class Statement:
    """A simple statement, a condition or a label.

    `guard` is the innermost condition around it. If it never ran, `cause` is the condition that ran and led elsewhere.
    """

    words: Words
    line: int
    ran: bool
    guard: "Statement | None"
    cause: "Statement | None"
    loop: "Statement | None"  # the condition of the loop that a `break` here would leave
    is_switch: bool = False
    is_counted: bool = True  # optimisation may leave no code on its line, and then `ran` is a guess

    @cached_property
    def expression(self) -> Expression:
        return Expression(self.words[self.words[:1] == ("return",) :])

    def starts(self, *keywords: str) -> bool:
        return bool(self.words) and self.words[0] in keywords


class Body:
    """`lines` are the text of a layout from the line `first` on, and `counts` has the lines that gcov counts."""

    def __init__(self, name: str, lines: Sequence[str], first: int, counts: Mapping[int, int]) -> None:
        code = ((n, text) for n, text in enumerate(lines, first) if text[:1] != "#" and text != PROBE.decode())
        tokens = [(word[0], number) for number, text in code for word in _TOKEN.finditer(text)]
        self._words, self._lines = [word for word, _ in tokens], [number for _, number in tokens]
        self._partner, self._counts = pair_brackets(self._words, OPENERS, CLOSERS), counts
        self.statements: list[Statement] = []
        brace, opener = self._partner[len(tokens) - 1], self._words.index("(", self._words.index(name))
        listed = split_at(self._words, self._partner, range(opener + 1, self._partner[opener]), ",")
        self.parameters = [Expression(tuple(self._words[part.start : part.stop])).declared for part in listed]
        self._read(brace, None, None, None)

    def _read(self, at: int, guard: Statement | None, cause: Statement | None, loop: Statement | None) -> int:
        """Add the statement that starts at a token, and return the token after it."""
        words, word = self._words, self._words[at]
        if word == "{":
            return self._read_block(at, guard, cause, loop)
        if word == "do":
            opener = self._read(at + 1, guard, cause, loop) + 1
            self._add(range(opener + 1, self._partner[opener]), guard, cause, loop)
            return self._partner[opener] + 2
        if word in ("if", "switch", "while", "for"):
            close = self._partner[at + 1]
            parts = split_at(words, self._partner, range(at + 2, close), ";")
            added = [self._add(part, guard, cause, loop) for part in parts]
            test = added[len(added) // 2]
            test.is_switch = word == "switch"
            for step in added[2:]:
                step.guard = test
            inside = test, test if test.ran else cause, {"if": loop, "switch": None}.get(word, test)
            after = self._read(close + 1, *inside)
            return self._read(after + 1, *inside) if word == "if" and words[after] == "else" else after
        if self._is_label(at):
            colon = words.index(":", at)
            self.statements.append(Statement((":", word), self._lines[at], False, guard, None, loop))
            return colon + 1 if words[colon + 1] == "}" else self._read(colon + 1, guard, cause, loop)
        end = statement_end(words, self._partner, at)
        self._add(range(at, end), guard, cause, loop)
        return end + 1

    def _read_block(self, brace: int, guard: Statement | None, outer: Statement | None, loop: Statement | None) -> int:
        at, cause = brace + 1, outer
        while at < self._partner[brace]:
            if self._is_label(at):
                cause = outer if self._words[at] in ("case", "default") else None
            first, at = len(self.statements), self._read(at, guard, cause, loop)
            for each in self.statements[first:]:  # what follows a jump runs only if the jump is not taken
                if each.ran and each.starts(*JUMPS) and each.guard is not guard:
                    cause = each.guard
        return self._partner[brace] + 1

    def _is_label(self, at: int) -> bool:
        return self._words[at] == "case" or (self._words[at + 1] == ":" and is_name(self._words[at]))

    def _add(
        self, tokens: range, guard: Statement | None, cause: Statement | None, loop: Statement | None
    ) -> Statement:
        """Add a simple statement, with 0 for each name in an operand that never ran.

        A block inside it, and such an operand if it has a call, are added as statements of their own.
        """
        words, lines, own, at = self._words, self._lines, [], tokens.start
        while at < tokens.stop:
            if words[at] == "{" and words[at - 1] == "(":
                at = self._read(at, guard, cause, loop)
            own.append(at)
            at += 1
        counts = [self._counts[n] for n in range(lines[tokens.start], lines[tokens.stop] + 1) if n in self._counts]
        ran = any(counts) if counts else self._seems_to_run(tokens, guard, loop)
        skipped = {lines[at] for at in own if ran and self._counts.get(lines[at]) == 0} - {lines[tokens.start]}
        text = tuple("0" if lines[at] in skipped and is_name(words[at]) else words[at] for at in own)
        added = Statement(text, lines[tokens.start], ran, guard, cause, loop, is_counted=bool(counts))
        for earlier in takewhile(lambda each: not each.is_counted and each.guard is guard, reversed(self.statements)):
            earlier.ran = earlier.ran and (ran or earlier.cause is not cause or earlier.starts(*JUMPS))
        self.statements.append(added)
        for number in sorted(skipped):
            operand = tuple(words[at] for at in own if lines[at] == number)
            if Expression(operand).calls:
                before = Expression(tuple(words[at] for at in own if lines[at] < number)).last_condition
                test = Statement(before, added.line, True, guard, None, loop)
                self.statements.append(Statement(operand, number, False, test, test, loop))
        return added

    def _seems_to_run(self, tokens: range, guard: Statement | None, loop: Statement | None) -> bool:
        """Whether a statement that has no count ran. A jump did not if the other way has all its condition's count."""
        if guard is None or not guard.ran or self._words[tokens.start] not in JUMPS:
            return guard is None or guard.ran
        if (before := self.statements[-1]).guard is guard and before.line in self._counts and not before.ran:
            return False
        later = (self._counts[n] for n in self._lines[tokens.stop :] if n in self._counts)
        step = self._counts.get(loop.line + 1) if loop and self._words[tokens.start] != "continue" else None
        return self._counts.get(guard.line, -1) not in (next(later, None), step)
