"""Recognises the ways in which C code ends in an error: it stops, complains, returns a failure or sets a flag."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import dropwhile, takewhile

from looppunch.driver.profile.functions import Function, Functions
from looppunch.rewriter.analysis.expressions import Write
from looppunch.rewriter.analysis.statements import Statement

ALLOCATES = re.compile(r"(?i)alloc|memalign|strn?dup|^mmap|^sbrk|asprintf")
STOPS = re.compile(r"(__builtin_)?(_?exit|_Exit|abort|trap|raise|_?(sig)?longjmp|v?errx?|error)")
COMPLAINS = re.compile(r"perror|v?warnx?")
ASSERTS = re.compile(r"(?i)assert|unreachable|internal error")
NAMES_ERROR = re.compile(r"(?i)\..*(err|fail|fatal|panic|abort)")  # of a member that is called
NAMES_STATUS = re.compile(r"(?i)err|fail|status|invalid|corrupt|\b(rc|rv|ret|retval|ok|code)\b")
SHORT_HELPER = 16  # statements; one that never ran is taken to do all that it may do


class ErrorPaths:
    def __init__(self, functions: Functions) -> None:
        self._functions = functions
        self.is_tested = cache(self._is_tested)
        self._effects = cache(self._find_effects)

    def stops(self, function: Function, statement: Statement) -> bool:
        """Whether a statement does not return: itself, at the label that it goes to, or in a helper."""
        return any(
            self._functions.is_noreturn(owner, call.key)
            or (
                not self._functions.find(owner, call.key) and (STOPS.fullmatch(call.key) or NAMES_ERROR.match(call.key))
            )
            for owner, each in self._effects(function, statement)
            for call in each.expression.calls
            if not ASSERTS.search(call.key)
        )

    def complains(self, function: Function, statement: Statement) -> bool:
        calls = (call for _, each in self._effects(function, statement) for call in each.expression.calls)
        return any(COMPLAINS.fullmatch(c.key) or any("stderr" in each.reads for each in c.arguments) for c in calls)

    def is_assertion(self, function: Function, statement: Statement) -> bool:
        """Whether the path that a statement is on says, in a message or a function's name, that it is an assertion."""
        path = (s for s in function.statements if s.cause is statement.cause and s.guard is statement.guard)
        return any(ASSERTS.search(word) for each in path if not each.ran for word in each.words)

    def leaves(self, function: Function, statement: Statement, lines: range = range(0)) -> bool:
        """Whether a statement returns a failure, or goes to a label outside `lines`."""
        if statement.starts("goto"):
            return all(
                each.line not in lines for each in function.statements if each.words == (":", statement.words[1])
            )
        value = statement.expression
        if not statement.starts("return") or not value.words:
            return False
        if value.is_constant or (not value.calls and all(self._functions.is_shared(function, k) for k in value.reads)):
            usual = [each.words for each in function.statements if each.ran and each.starts("return")]
            return statement.words not in usual
        is_tested = statement.guard and any(
            t.subject and t.subject.words == value.words for t in statement.guard.expression.terms
        )
        callee = self._functions.find(function, value.key)
        is_helper = callee and not callee.ran and all(each.is_constant for each in callee.results)
        return bool(is_tested or is_helper or NAMES_STATUS.search(value.key))

    def flags_set(self, function: Function, statement: Statement) -> Iterator[tuple[Function, Write]]:
        """Yield what a statement, or a helper that it calls, counts or sets as it would a flag."""
        for owner, each in self._effects(function, statement):
            for write in each.expression.writes:
                is_own = not (self._functions.is_shared(owner, write.key) or write.is_indirect)
                is_plain = write.value.is_constant or (is_own and not write.value.calls)
                if (owner is function or not is_own) and (is_plain or NAMES_STATUS.search(write.key)):
                    yield owner, write

    def _is_tested(self, function: Function, key: str, *, after: int = 0, may_return: bool = False) -> bool:
        """Whether a flag decides on an error. With `may_return`, it is enough that the function returns it."""
        waiting = [(function, key)]
        for owner, name in waiting:
            is_shared = self._functions.is_shared(owner, name) and not self._functions.find(owner, name)
            onward = self._givers(owner, name)
            for user in [each for each in self._functions.ran if each.mentions(name)] if is_shared else [owner]:
                for use in self._uses(user, name, after if user is function else 0):
                    if use == "exit" or (
                        use == "return" and (user.name == "main" or (may_return and user is function))
                    ):
                        return True
                    callers = [(each, user.name) for each in self._functions.callers(user)] if use == "return" else None
                    onward += [(user, use)] if callers is None else callers
            waiting += [pair for pair in dict.fromkeys(onward) if pair not in waiting]
        return False

    def _uses(self, function: Function, key: str, first_line: int) -> Iterator[str]:
        """Yield where a flag goes in a function: "exit" for an error, "return", or the key that it is copied to."""
        is_allocated = any(
            ALLOCATES.search(c.key) for _, write in function.writes.get(key, ()) for c in write.value.calls
        )
        for each in (each for each in function.statements if each.line >= first_line):
            if each.ran and key in each.expression.reads:
                if any(call.key == "exit" for call in each.expression.calls):
                    yield "exit"
                elif any(term.subject and term.subject.key == key for term in each.expression.terms):
                    yield from ["return"] if each.starts("return") else (w.key for w in each.expression.writes)
            elif not each.ran and each.cause and _tests(each.cause, key) and not self.is_assertion(function, each):
                if is_allocated and not {"[", "*"} & {*each.cause.words}:  # it tests the pointer, and not an element
                    continue
                if self.stops(function, each) or self.complains(function, each):
                    yield "exit"
                elif self.leaves(function, each):
                    yield "return"

    def _givers(self, function: Function, key: str) -> list[tuple[Function, str]]:
        """Return the callers' variables that a function writes through one of its parameters."""
        if key not in function.parameters or not any(write.is_indirect for _, write in function.writes.get(key, ())):
            return []
        number = function.parameters.index(key)
        return [
            (caller, argument.key)
            for caller in self._functions.ran
            if caller.mentions(function.name)
            for each in caller.statements
            for call in each.expression.calls
            for argument in call.arguments[number : number + 1]
            if call.key == function.name and argument.key
        ]

    def _find_effects(self, function: Function, statement: Statement) -> list[tuple[Function, Statement]]:
        """Return a statement, and those that surely run with it: after the label that it goes to, and in helpers."""
        found = {(function, statement): None}
        if statement.starts("goto"):
            onward = list(dropwhile(lambda each: each.words != (":", statement.words[1]), function.statements))
            found |= {(function, each): None for each in takewhile(lambda each: not each.ran, onward) if not each.guard}
        waiting = list(found)
        for owner, each in waiting:
            for helper in filter(None, (self._functions.find(owner, call.key) for call in each.expression.calls)):
                is_short = not helper.ran and len(helper.statements) <= SHORT_HELPER and not helper.mentions("alloc")
                start = takewhile(lambda each: not each.starts("return", "goto"), helper.statements)
                sure = (
                    helper.statements
                    if is_short
                    else [each for each in start if not each.guard and each.expression.calls]
                )
                new = [(helper, each) for each in sure if (helper, each) not in found and not helper.manages_memory]
                found |= dict.fromkeys(new)
                waiting += new if is_short or (each is statement and not helper.mentions("for")) else []
        return list(found)


def _tests(condition: Statement, key: str) -> bool:
    """Whether a condition tests a flag. Many structs may share a member's name, so it must look like a flag's test."""
    terms = [term for term in condition.expression.terms if key in term.reads]
    if key[0] == "." and not NAMES_STATUS.search(key):
        terms = [term for term in terms if term.subject is term or term.words[-2:] in (("!=", "0"), (">", "0"))]
        return not condition.is_switch and any(term.key == key for term in terms)
    return any(term.key == key or (term.subject or term).key == key for term in terms)
