"""The project's functions as they ran: their statements, and whom they call. Each is read when it is first needed."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from looppunch.rewriter.analysis.expressions import Expression, Write
from looppunch.rewriter.analysis.statements import Body, Statement
from looppunch.rewriter.errors import Unparsable
from looppunch.rewriter.frontend.layout import LaidFunction, Layout


class Function:
    """`counts` are those of its unit's lines. `called` are the functions that the call graph says it called."""

    def __init__(self, unit: str, laid: LaidFunction, text: bytes, counts: Mapping[int, int]) -> None:
        self.unit, self.name, self.laid, self._text, self._counts = unit, laid.name, laid, text, counts
        self.ran = any(map(counts.get, laid.lines))
        self.called: list[Function] = []
        self.called_indirectly: list[Function] = []

    def mentions(self, key: str) -> bool:
        return f"{key.removeprefix('.')} ".encode("latin-1") in self._text

    @cached_property
    def manages_memory(self) -> bool:
        """Whether it is, by its name, an allocator or the function that frees for one."""
        name = self.name.lower()
        return ("alloc" in name and self.laid.returns_pointer) or (name.endswith("free") and self.mentions("free"))

    @cached_property
    def _body(self) -> Body | None:
        try:
            return Body(self.name, self._text.decode("latin-1").split("\n"), self.laid.lines.start, self._counts)
        except (Unparsable, LookupError, ValueError, RecursionError):
            return None

    @property
    def statements(self) -> list[Statement]:
        return self._body.statements if self._body else []

    @property
    def parameters(self) -> list[str]:
        return self._body.parameters if self._body else []

    @cached_property
    def writes(self) -> dict[str, list[tuple[Statement, Write]]]:
        found = defaultdict(list)
        for statement in self.statements:
            for write in statement.expression.writes:
                found[write.key].append((statement, write))
        return dict(found)

    @cached_property
    def results(self) -> list[Expression]:
        """The values that it returned, and the conditions that chose between different constants."""
        returns = [each for each in self.statements if each.starts("return") and (each.ran or not self.ran)]
        is_chosen = len({each.words for each in returns if each.expression.is_constant}) > 1
        return [each.expression for each in returns + [each.guard for each in returns if is_chosen and each.guard]]


class Functions:
    """`counts` has the line counts of the units that ran, by their layouts' names.

    Each of `calls` is a caller and a callee, as a layout's name and a function's, and whether the call is direct.
    """

    def __init__(
        self,
        layouts: Sequence[Layout],
        counts: Mapping[str, Mapping[int, int]],
        calls: Iterable[tuple[tuple[str, str], tuple[str, str], bool]],
    ) -> None:
        self._layouts = {layout.name: layout for layout in layouts}
        self._local: dict[tuple[str, str], Function] = {}
        for layout in layouts:
            lines = layout.text.split(b"\n")
            for laid in layout.functions:
                text = b"\n".join(lines[laid.lines.start - 1 : laid.lines.stop - 1])
                self._local[layout.name, laid.name] = Function(layout.name, laid, text, counts.get(layout.name, {}))
        self.ran = [each for each in self._local.values() if each.ran]
        self._exported = {each.name: each for each in [*self._local.values(), *self.ran] if not each.laid.is_static}
        for caller, callee, is_direct in calls:
            if caller in self._local and callee in self._local:
                self._local[caller].called.append(self._local[callee])
                self._local[caller].called_indirectly += [] if is_direct else [self._local[callee]]

    def find(self, user: Function, name: str) -> Function | None:
        """Return the function that a name means in another function."""
        return None if name in user.parameters else self._local.get((user.unit, name)) or self._exported.get(name)

    def is_shared(self, user: Function, key: str) -> bool:
        """Whether a key names a member or something declared at the top level, which other functions see too."""
        return key[0] == "." or (key in self._layouts[user.unit].declared and key not in user.parameters)

    def is_noreturn(self, user: Function, name: str) -> bool:
        return name in self._layouts[user.unit].noreturn

    def callers(self, function: Function) -> list[Function]:
        return [each for each in self.ran if function in each.called]
