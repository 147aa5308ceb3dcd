"""The C text of one loop's edit, gathered from the variables that its templates set."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from looppunch.rewriter.emit.splice import Splice
from looppunch.rewriter.emit.templates import render

_REPAIR_SLOTS = ("declarations", "before", "top", "skipped", "after")
# The slots of a whole edit.
LINES = ("counters", "declarations", "before", "top", "after")
CLAUSES = ("scope", "init", "start", "bound", "condition", "step", "guard")


@dataclass
class Parts:
    """Lists hold statements, all within one block around the loop. A clause is empty where the written one stays."""

    declarations: list[str] = field(default_factory=list)
    before: list[str] = field(default_factory=list)  # after the `for`'s first clause, before the first test
    top: list[str] = field(default_factory=list)  # at the start of each iteration that runs
    after: list[str] = field(default_factory=list)  # when the loop ends or breaks, but not on a return or a goto
    # Only repairs set these.
    skipped: list[str] = field(default_factory=list)  # in each skipped iteration, before its bookkeeping
    splices: list[Splice] = field(default_factory=list)  # edits of the body
    counts_visits: bool = False  # each iteration must be counted as it passes
    flag: str = ""  # skip nothing, but set this variable to whether the iteration is skipped
    flag_enabled: str = ""  # in a switchable tree, the test of whether to do so
    # Only the form sets these.
    label: str = ""  # the comment that tells a reader what was done
    counters: list[str] = field(default_factory=list)  # the names of `unsigned long`s that start at zero
    scope: str = ""  # declares them in a header, where the loop's end is not at hand to close a block
    takes_init: bool = False  # `before` and `after` use the index, so the `for`'s first clause must precede them
    init: str = ""
    start: str = ""
    bound: str = ""
    condition: str = ""
    step: str = ""
    guard: str = ""  # an `if` statement

    @property
    def needs_guard(self) -> bool:
        """Whether the repairs need a form that visits every iteration."""
        return bool(self.counts_visits or self.skipped or self.flag)

    def add(self, rendered: Any, slots: Iterable[str] = _REPAIR_SLOTS, *, first: bool = False) -> None:
        """Add the statements that a repair's template has for each slot."""
        for slot in slots:
            old, new = getattr(self, slot), _lines(rendered, slot)
            setattr(self, slot, new + old if first else old + new)

    def with_form(self, form: str, label: str, **context: object) -> "Parts":
        """Return a whole edit: these repairs' parts, within those of `templates/c/forms/FORM.c.j2`."""
        rendered = render(f"forms/{form}.c.j2", repairs=self, **context)
        whole = replace(self, label=label, takes_init=hasattr(rendered, "takes_init"))
        whole.before = self.before + _lines(rendered, "before")
        for slot in ("counters", "declarations", "top", "after"):
            setattr(whole, slot, _lines(rendered, slot) + getattr(self, slot))
        for clause in CLAUSES:
            setattr(whole, clause, " ".join(map(str.strip, _lines(rendered, clause))))
        return whole

    def texts(self) -> list[str]:
        lines = [line for slot in LINES for line in getattr(self, slot)]
        return [*lines, *(getattr(self, clause) for clause in CLAUSES), *(splice.text for splice in self.splices)]


def _lines(rendered: Any, name: str) -> list[str]:
    return [line for line in map(str.rstrip, getattr(rendered, name, "").split("\n")) if line]
