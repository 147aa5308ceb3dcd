"""What `init`, `doctor` and `check` print. Commands and program output are not wrapped, so they can be copied."""

import json
import textwrap
from typing import TYPE_CHECKING

from looppunch.driver.report import wording
from looppunch.driver.report.terminal import console, plain

if TYPE_CHECKING:
    from looppunch.driver.commands.check import Check
    from looppunch.driver.commands.doctor import Diagnosis
    from looppunch.driver.commands.init import Starter

STYLES = {"ok": "green", "warning": "yellow", "failed": "bold red", "skipped": "dim"}


def _print(label: str, text: str, style: str = "") -> None:
    """Print `text` wrapped beside `label`. Indented lines are quotations, and are not wrapped."""
    out, lines = console(), []
    for line in text.splitlines():
        width = max(30, out.width - len(label))
        is_quoted = line.startswith(" ")
        lines += [line] if is_quoted else textwrap.wrap(line, width, break_long_words=False, break_on_hyphens=False)
    out.print(plain(label, style) + plain(f"\n{' ' * len(label)}".join(lines)), soft_wrap=True)


def print_starter(starter: "Starter") -> None:
    _print("", f"Wrote {starter.path.name}:")
    for key, value in starter.config.items():
        for name, each in value.items() if isinstance(value, dict) else [("", value)]:
            _print("", f"  {key}{'.' if name else ''}{name} = {json.dumps(each, ensure_ascii=False)}")
    for note in starter.notes:
        _print("Note: ", note)
    for todo in starter.todo:
        _print("To do: ", todo, "yellow")
    _print("", f"{'Fill that in' if starter.todo else 'Set the bound'}, then run `looppunch doctor`.")


def print_diagnosis(diagnosis: "Diagnosis") -> None:
    for each in diagnosis.checks:
        if each.state != "skipped":
            _print(f"{each.state:8}{each.check:14}", each.message, STYLES[each.state])
    if skipped := [each.check for each in diagnosis.checks if each.state == "skipped"]:
        _print(f"{'skipped':8}", ", ".join(skipped), STYLES["skipped"])
    _print("", "Fix what failed, and run it again." if diagnosis.status else "Ready for `looppunch tune`.")


def print_check(check: "Check") -> None:
    describe = check.accuracy.describe
    _print(f"{'variant':9}", f"{check.id}: {' '.join(check.perforations) or 'no edit'}")
    if check.options:
        _print(f"{'options':9}", wording.options(check.options))
    if check.error is not None:
        rows = "".join(f"\n  {describe(error):>10}  {name}" for name, error in check.errors.items())
        level = f"{describe(check.worst_error or 0)} at worst" if check.over == "each" else describe(check.error)
        _print(f"{'error':9}", f"{level}, against a bound of {describe(check.error_bound)}{rows}")
    for each in check.measures:
        _print(f"{'measure':9}", f"{each.name}: {each.text}" + f" ({each.input})" * bool(each.input))
    if check.promise:
        _print(f"{'promise':9}", wording.promise(check.promise, check.accuracy.share))
    if check.gates:
        _print(f"{'gates':9}", f"no new errors under {wording.gates(check.gates)}")
    if check.speedup is not None:
        is_counted = check.clock == "instructions"
        how = (
            "in instructions"
            if is_counted
            else f"({check.speedup_low:.2f} to {check.speedup_high:.2f}), {check.clock} time"
        )
        _print(f"{'speedup':9}", f"{check.speedup:.2f}× {how}")
    for warning in check.warnings:
        _print("Warning: ", warning, "yellow")
    if check.holds:
        _print("The bound holds. ", f"Saved to {check.saved}." if check.saved else "", "green")
    else:
        _print("Failed: ", f"{check.verdict}: {check.reason}.\n{textwrap.indent(check.detail, '  ')}", "bold red")
