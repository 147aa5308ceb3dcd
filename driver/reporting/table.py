"""A result for the terminal: the ranked table, why each other candidate fell, and the next command."""

from typing import TextIO

from rich.console import Console

from looppunch.driver.reporting.terminal import console, plain, table
from looppunch.driver.result import Figures, Result


def speedup(figures: Figures) -> str:
    if figures.speedup is None:
        return "-"
    is_point = figures.speedup_low == figures.speedup_high
    return f"{figures.speedup:.2f}×" + ("" if is_point else f" ({figures.speedup_low:.2f}–{figures.speedup_high:.2f})")


def print_result(result: Result, file: TextIO | None = None) -> None:
    out = console(file)
    for each in (result, *result.also):
        _print_one(out, each, "best" if each is result else each.best)
    cost = result.cost
    out.print(
        f"{cost.seconds:.0f} s: {cost.builds} builds, {cost.runs} runs, {cost.valgrind_runs} Valgrind runs.",
        style="dim",
    )


def _print_one(out: Console, result: Result, name: str | None) -> None:
    out.print(
        plain(
            f"Bound {result.describe(result.error_bound)}, search {result.search}, "
            f"{len(result.variants)} variants tried",
            "bold",
        )
    )
    rows = [
        (
            ("*" if each.id == result.best else " ") + each.id,
            f"{each.score:.2f}" if each.score else "-",
            speedup(each),
            result.describe(each.error),
            result.describe(each.test.error) if each.test else "-",
            "\n".join(each.perforations),
        )
        for each in result.variants
        if each.verdict == "ok"
    ]
    if rows:
        out.print(table((" id", ">score", "speedup", ">error", ">test", "perforations…"), rows))
    if result.candidates:
        out.print()
        out.print(
            table(("loop…", ">share", "outcome…"), [(c.loop, f"{c.share:.0%}", c.outcome) for c in result.candidates])
        )
    out.print()
    for warning in result.warnings:
        out.print(plain(f"Warning: {warning}", "yellow"))
    for line in result.advice:
        out.print(plain(line))
    if result.best:
        best = result.variant(result.best)
        out.print(plain(f"Best: {best.id}, {speedup(best)} at an error of {result.describe(best.error)}", "bold green"))
        out.print(f"Next: looppunch diff {name}    or    looppunch generate {name} -o perforated")
