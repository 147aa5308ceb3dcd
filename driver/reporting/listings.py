"""What `loops`, `profile` and `build` print."""

import os
from typing import TYPE_CHECKING

from looppunch.driver.reporting.terminal import console, plain, table

if TYPE_CHECKING:
    from looppunch.driver.api.editing import Listing
    from looppunch.driver.api.measuring import Hotspots
    from looppunch.driver.trees.batch import Batch


def print_loops(listing: "Listing") -> None:
    out = console()
    rows = [
        (
            each.loop,
            f"#define {each.macro}" if each.macro else each.function or "",
            plain(f"refused: {each.refused}", "yellow")
            if each.refused
            else " ".join([*each.strategies, *(f"+{name}" for name in each.repairs)]),
        )
        for each in listing.loops
    ]
    if rows:
        out.print(table(("loop…", "in…", "takes…"), rows))
    for each in listing.unparsed:
        out.print(plain(f"{each.place}: {each.function or 'a function'} could not be parsed: {each.reason}", "yellow"))
    refused = sum(each.refused is not None for each in listing.loops)
    out.print(f"{len(rows)} loop{'s' * (len(rows) != 1)}, {refused} refused.")


def print_hotspots(hotspots: "Hotspots") -> None:
    out = console()
    rows = [
        (
            f"{each.share:.1%}",
            each.loop,
            f"#define {each.macro}" if each.macro else each.function or "",
            f"{each.trips:,.0f}" if each.trips else "",
            each.outcome,
        )
        for each in hotspots.candidates
    ]
    out.print(
        table((">share", "loop…", "in…", ">trips", "…"), rows) if rows else "No loop is hot enough to be a candidate."
    )
    how = "counted by Callgrind" if hotspots.profiler == "callgrind" else "estimated from gcov's counts"
    out.print(f"Shares of {hotspots.instructions:,} instructions, callees included, {how}.")
    for warning in hotspots.warnings:
        out.print(plain(f"Warning: {warning}", "yellow"))


def print_batch(batch: "Batch") -> None:
    out = console()
    rows = [
        (
            each.id,
            "\n".join(each.perforations),
            plain(each.problem, "red") if each.problem else "ok",
            f"{each.compiled}",
            f"{each.seconds:.1f} s",
        )
        for each in batch.variants
    ]
    out.print(table(("id", "perforations…", "result…", ">compiled", ">time"), rows))
    built = len(rows) - len(batch.failures)
    out.print(
        plain(
            f"{built} built, {len(batch.failures)} failed. Binaries, patches and logs: "
            f"{os.path.relpath(batch.folder)}/ID/"
        )
    )
