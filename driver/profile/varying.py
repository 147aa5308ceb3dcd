"""Finds what runs under a loop, and which of the values there can differ from one iteration to the next."""

from collections import defaultdict

from looppunch.driver.profile.functions import Function, Functions
from looppunch.rewriter.analysis.expressions import Call, Expression, Write
from looppunch.rewriter.analysis.library import Does, behaviour_of
from looppunch.rewriter.analysis.statements import Statement


class Iteration:
    """One iteration of the loop on some `lines` of the function `home`. The order of statements is ignored."""

    def __init__(self, functions: Functions, home: Function, lines: range) -> None:
        self._functions, self.home, self.lines = functions, home, lines
        self.code = {home: [each for each in home.statements if each.line in lines]}
        self._own: dict[Function, set[str]] = defaultdict(set)
        self._filled: dict[Function, set[str]] = defaultdict(set)  # pointers through which varying values are stored
        self._shared: set[str] = set()
        self._is_solved = False
        waiting = [home]
        for function in waiting:
            calls = (call for each in self.code[function] if each.ran for call in each.expression.calls)
            for callee in (callee for call in calls for callee in self.callees(function, call)):
                if callee.ran and callee not in self.code and not callee.manages_memory:
                    self.code[callee] = callee.statements
                    waiting.append(callee)

    def callees(self, function: Function, call: Call) -> list[Function]:
        """Return the project's functions that a call reaches: by name, through a pointer, or through a library."""
        if callee := self._functions.find(function, call.key):
            return [callee]
        if self._functions.is_shared(function, call.key) or call.key in [*function.parameters, *function.writes]:
            return function.called_indirectly
        return [each for each in function.called if any(each.name in given.reads for given in call.arguments)]

    def varies(self, function: Function, value: Expression) -> bool:
        if not self._is_solved:
            self._solve()
        return not (self._own[function].isdisjoint(value.reads) and self._shared.isdisjoint(value.reads))

    def _solve(self) -> None:
        self._is_solved, known = True, -1
        while known < (known := len(self._shared) + sum(map(len, [*self._own.values(), *self._filled.values()]))):
            for function, statements in self.code.items():
                for statement in statements:
                    for call in statement.expression.calls:
                        self._follow_call(function, call)
                    for write in statement.expression.writes:
                        if self._changes(function, statement, write):
                            self._add(function, write.key, is_indirect=write.is_indirect)

    def _changes(self, function: Function, statement: Statement, write: Write) -> bool:
        if any("setjmp" in call.key for call in write.value.calls):
            return False
        is_update = write.operator != "=" or write.key in write.value.reads
        if is_update and (function is self.home or self._functions.is_shared(function, write.key)):
            return True
        is_decided = (is_update or write.value.is_constant) and not self._functions.is_shared(function, write.key)
        if is_decided and statement.guard and self.varies(function, statement.guard.expression):
            return True
        return self.varies(function, write.value)

    def _follow_call(self, function: Function, call: Call) -> None:
        """Pass varying values into a call and out of it. A function's name varies if its result does."""
        if callees := self.callees(function, call):
            for callee in callees:
                for parameter, argument in zip(callee.parameters, call.arguments, strict=False):
                    if self.varies(function, argument):
                        self._own[callee].add(parameter)
                    if parameter in self._filled[callee] and argument.key:
                        self._add(function, argument.key, is_indirect=True)
                if any(self.varies(callee, each) for each in callee.results):
                    self._own[function].add(call.key)
            return
        known = behaviour_of(call.key.removeprefix("__builtin_"))
        has_state = bool(known.does & (Does.IO | Does.GLOBALS | Does.UPDATES)) if known else call.key[0] != "."
        if has_state:
            self._own[function].add(call.key)
        if has_state or any(self.varies(function, each) for each in call.arguments):
            for number, argument in enumerate(call.arguments):
                is_written = number in known.writes if known else argument.words[:1] == ("&",) or "read" in call.key
                if is_written and argument.key:
                    self._add(function, argument.key, is_indirect=True)

    def _add(self, function: Function, key: str, *, is_indirect: bool) -> None:
        (self._shared if self._functions.is_shared(function, key) else self._own[function]).add(key)
        if is_indirect:
            self._filled[function].add(key)
