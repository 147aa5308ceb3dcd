"""Finds the loops whose iterations check their data, so that skipping some would let bad input through.

The training runs all succeeded, so an error path is code that never ran. It is a check if it ends in an error, and the
condition that kept it from running depends on the iteration and is not about an allocation.
"""

import re
from collections.abc import Iterator, Sequence

from looppunch.driver.profile.errors import ALLOCATES, NAMES_STATUS, ErrorPaths
from looppunch.driver.profile.functions import Function, Functions
from looppunch.driver.profile.model import DataCheck
from looppunch.driver.profile.varying import Iteration
from looppunch.rewriter.analysis.expressions import COMPARISONS, Expression, Write
from looppunch.rewriter.analysis.statements import Statement
from looppunch.rewriter.frontend.layout import Layout

# These fail for want of a resource, or pass on a failure that is judged where it arises.
NOT_DATA = re.compile(r"f?write|f?put[cs]|putchar|v?f?printf|fflush|f?close|(pthread|mtx|sem)_\w+|\w*setjmp")


def find_checks(functions: Functions, layouts: Sequence[Layout], watched: Sequence[str]) -> dict[str, DataCheck]:
    found: dict[str, DataCheck] = {}
    errors = ErrorPaths(functions)
    for layout in layouts:
        for span in (span for span in layout.loops + layout.branches if span.loop in watched):
            homes = (f for f in functions.ran if f.unit == layout.name and span.first_line in f.laid.lines)
            if span.loop not in found and (home := next(homes, None)):
                iteration = Iteration(functions, home, range(span.first_line, span.last_line + 1))
                if check := next(_Checks(functions, errors, iteration).find(), None):
                    found[span.loop] = DataCheck(f"{check[0].name}() in {check[0].laid.file}")
    return found


class _Checks:
    def __init__(self, functions: Functions, errors: ErrorPaths, iteration: Iteration) -> None:
        self._functions, self._errors, self._iteration = functions, errors, iteration
        self._seen: set[tuple[Function, str]] = set()

    def find(self) -> Iterator[tuple[Function, Statement]]:
        for function, statements in self._iteration.code.items():
            for statement in statements:
                self._seen.clear()
                if self._is_check(function, statement):
                    yield function, statement

    def _is_check(self, function: Function, statement: Statement) -> bool:
        if statement.ran and not statement.is_counted and statement.guard and statement.guard is not statement.loop:
            flags = [write.key for write in statement.expression.writes if write.value.is_constant]
            flags = [] if "void" in statement.words else flags  # a null pointer is no flag
            is_set = any(
                self._leads_to_error(function, key, may_return=bool(NAMES_STATUS.search(key))) for key in flags
            )
            return is_set and self._data_leads_to(function, statement)
        if statement.ran:
            return any(
                self._leads_to_error(function, write.key) and self._tests_data(function, write.value)
                for write in statement.expression.writes
                if self._gathers(function, statement, write)
            )
        return (
            bool(statement.cause) and self._is_error(function, statement) and self._data_leads_to(function, statement)
        )

    def _is_error(self, function: Function, statement: Statement) -> bool:
        """Whether a statement that never ran is an error, or sets a flag that leads to one."""
        errors, is_home = self._errors, function is self._iteration.home
        if errors.is_assertion(function, statement):
            return False
        if errors.stops(function, statement) or (is_home and errors.leaves(function, statement, self._iteration.lines)):
            return True
        if statement.cause and errors.complains(function, statement):  # not `if (verbose && …)`
            return self._is_about_data(function, statement.cause.expression.terms[0])
        if statement.starts("break") and statement.loop and statement.cause:
            statuses = (term.subject.key for term in statement.cause.expression.terms if term.subject)
            keys = {key for key in statuses if self._writes(function, key) and self._is_flag(function, key)}
            keys |= {term.key for term in statement.loop.expression.terms if self._writes(function, term.key)}
            return is_home and any(errors.is_tested(function, key, after=self._iteration.lines.stop) for key in keys)
        return any(
            self._leads_to_error(setter, write.key, may_return=write.value.is_constant)
            for setter, write in errors.flags_set(function, statement)
        )

    def _leads_to_error(self, function: Function, key: str, *, may_return: bool = False) -> bool:
        may_return = may_return and function is self._iteration.home
        return self._is_flag(function, key) and self._errors.is_tested(function, key, may_return=may_return)

    def _is_flag(self, function: Function, key: str) -> bool:
        """Whether the iteration gives a variable nothing but constants and verdicts, unlike one that it clamps."""
        return all(
            not statement.ran
            or self._gathers(function, statement, write)
            or (write.operator == "=" and self._is_status(function, write))
            for statement, write in self._writes(function, key)
        )

    def _is_status(self, function: Function, write: Write) -> bool:
        return write.value.is_constant or bool(write.value.subject and self._functions.find(function, write.value.key))

    def _writes(self, function: Function, key: str) -> list[tuple[Statement, Write]]:
        writes, is_home = function.writes.get(key, []), function is self._iteration.home
        return [each for each in writes if not is_home or each[0].line in self._iteration.lines]

    def _data_leads_to(self, function: Function, statement: Statement) -> bool:
        """Whether data decides that a statement runs. An inner condition may be a setting, but not an allocation."""
        cause, guard = statement.cause or statement.guard, statement.guard
        if cause is None or (function is self._iteration.home and cause.line not in self._iteration.lines):
            return False
        inner = guard.expression.terms if guard and not guard.ran else []
        if any(
            self._is_allocation(function, term.subject or term) or self._may_run_out(function, term) for term in inner
        ):
            return False
        return self._tests_data(function, cause.expression)

    def _may_run_out(self, function: Function, term: Expression) -> bool:
        """Whether a term tests the result of a function that allocates, and so may fail for that alone."""
        values = [term, *(write.value for _, write in function.writes.get((term.subject or term).key, ()))]
        callees = (self._functions.find(function, call.key) for value in values for call in value.calls)
        return any(callee and callee.mentions("alloc") for callee in callees)

    def _tests_data(self, function: Function, condition: Expression) -> bool:
        return any(self._is_about_data(function, term) for term in condition.terms)

    def _is_about_data(self, function: Function, term: Expression) -> bool:
        """Whether a term depends on the iteration's data. A status is traced to the conditions that decide it."""
        if self._is_allocation(function, term.subject or term) or any(NOT_DATA.fullmatch(c.key) for c in term.calls):
            return False
        if (subject := term.subject) is None:
            return self._iteration.varies(function, term)
        if (
            subject.calls
            and subject.words[-1] == ")"
            and (callees := self._iteration.callees(function, subject.calls[0]))
        ):
            return any(self._fails_on_data(callee) for callee in callees)
        writers = self._iteration.code if self._functions.is_shared(function, subject.key) else [function]
        sources = [
            (writer, statement, write)
            for writer in writers
            for statement, write in self._writes(writer, subject.key)
            if not (statement.ran and write.operator == "=" and write.value.is_constant)
        ]
        is_given = subject.key in function.parameters or subject.words[-1] == "]"
        if is_given or not sources or any(each.ran and write.value.is_constant for _, each, write in sources):
            return self._iteration.varies(function, term)
        return self._is_new(function, subject.key) and any(
            self._data_leads_to(writer, statement) if write.value.is_constant else self._tests_data(writer, write.value)
            for writer, statement, write in sources
        )

    def _fails_on_data(self, callee: Function) -> bool:
        if callee not in self._iteration.code or not self._is_new(callee, "return"):
            return False
        exits = (each for each in callee.statements if not each.ran and self._errors.leaves(callee, each))
        return any(self._data_leads_to(callee, each) for each in exits) or any(
            self._tests_data(callee, each) for each in callee.results
        )

    def _is_allocation(self, function: Function, value: Expression) -> bool:
        """Whether a value is what an allocator returned, directly or through variables and wrappers."""
        waiting, seen = [(function, value)], set()
        for owner, each in waiting:
            if each.subject is not each or (owner, each.words) in seen:
                continue
            seen.add((owner, each.words))
            if each.calls and each.words[-1] == ")":
                callee = self._functions.find(owner, each.key)
                if callee.manages_memory if callee else ALLOCATES.search(each.key):
                    return True
                if callee and callee.laid.returns_pointer:
                    waiting += [(callee, term) for result in callee.results for term in result.terms]
            else:
                writes = (w for _, w in owner.writes.get(each.key, ()) if w.is_indirect or each.words[-1] != "]")
                waiting += [(owner, term) for write in writes for term in write.value.terms]
        return False

    def _is_new(self, function: Function, key: str) -> bool:
        is_new = (function, key) not in self._seen
        self._seen.add((function, key))
        return is_new

    def _gathers(self, function: Function, statement: Statement, write: Write) -> bool:
        """Whether a write adds a verdict to a flag without a branch, as `bad |= x < 0` and `ok = ok && f(x)` do."""
        value = write.value
        if write.operator == "+=":
            callee = self._functions.find(function, value.key) if value.calls else None
            return all(map(_is_verdict, callee.results if callee else [value])) and not value.is_constant
        if write.operator != "=" or value.words[:2] in ((write.key, "|"), (write.key, "&")):
            return write.operator in ("=", "|=", "&=")
        is_kept = (
            write.key in value.reads
            and len(value.terms) > 1
            and any(t.subject is t and t.key == write.key for t in value.terms)
        )
        tested = statement.loop.expression.terms if statement.loop and value.calls else []
        return is_kept or any(term.subject and term.subject.key == write.key for term in tested)


def _is_verdict(value: Expression) -> bool:
    return value.is_constant or "!" in value.words or not COMPARISONS.isdisjoint(value.words)
