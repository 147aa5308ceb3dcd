"""What `loops`, `profile` and `build` print."""

import os
from typing import TYPE_CHECKING

from looppunch.driver.base.words import counted
from looppunch.driver.report.blocks import Block, Prose, cell, paragraph, table, warnings
from looppunch.driver.report.terminal import print_blocks
from looppunch.driver.report.text import by_reason, place_of

if TYPE_CHECKING:
    from looppunch.driver.commands.build import Batch
    from looppunch.driver.commands.loops import Listing
    from looppunch.driver.commands.profile import Hotspots
    from looppunch.driver.trees.stat import EditStat


def print_loops(listing: "Listing", *, why: bool) -> None:
    rows = [
        (
            each.loop,
            place_of(each.function, each.macro),
            cell(f"refused: {each.refused}", tone="warn")
            if each.refused
            else " ".join([*each.strategies, *(f"+{name}" for name in each.repairs)]),
        )
        for each in listing.loops
    ]
    blocks: list[Block] = [table(("loop", "in", "takes"), rows)] if rows else []
    if misfits := [(each.loop, *row) for each in listing.loops for row in by_reason(each.misfits) if why]:
        blocks.append(table(("loop", "does not take", "because"), misfits))
    blocks += [
        paragraph(f"{each.place}: {each.function or 'a function'} could not be parsed: {each.reason}", "warn")
        for each in listing.unparsed
    ]
    refused = sum(each.refused is not None for each in listing.loops)
    print_blocks([*blocks, paragraph(f"{counted(len(rows), 'loop')}, {refused} refused.")])


def print_stats(stats: "list[EditStat]") -> None:
    rows = [
        (
            each.loop,
            each.function,
            "-" if each.gain is None else f"{each.gain:.2f}×" + " (counted)" * (not each.is_timed),
            each.error_text,
            each.does,
        )
        for each in stats
    ]
    print_blocks([table(("loop", "in", ">gain", "error without → with", "does"), rows)])


def print_hotspots(hotspots: "Hotspots") -> None:
    rows = [
        (
            f"{each.share:.1%}",
            f"{each.trips:,.0f}" if each.trips else "",
            each.loop,
            cell(
                *filter(None, (place_of(each.function, each.macro), each.outcome)), tone="warn" if each.outcome else ""
            ),
        )
        for each in hotspots.candidates
    ]
    how = "counted by Callgrind" if hotspots.profiler == "callgrind" else "estimated from gcov's counts"
    print_blocks(
        [
            table((">share", ">trips", "loop", "in"), rows)
            if rows
            else paragraph("No loop is hot enough to be a candidate."),
            paragraph(f"Shares of {hotspots.instructions:,} instructions, callees included, {how}.", "faint"),
            *warnings(hotspots.warnings),
        ]
    )


def print_batch(batch: "Batch") -> None:
    from looppunch.driver.report.wording import options

    rows: list[tuple[str | Prose, ...]] = [
        (
            each.id,
            cell("failed", tone="bad") if each.problem else cell("ok", tone="good"),
            str(each.compiled),
            f"{each.seconds:.1f} s",
            *([each.error_text, f"{each.speedup:.2f}×" if each.speedup else "-"] if batch.measured else []),
            cell(*filter(None, [options(each.options)]), *each.perforations),
        )
        for each in batch.variants
    ]
    folder, failures = min(os.path.relpath(batch.folder), str(batch.folder), key=len), batch.failures
    print_blocks(
        [
            table(
                ("id", "result", ">compiled", ">time", *(">error", ">speedup") * batch.measured, "perforations"), rows
            ),
            *(paragraph(f"{each.id}: {each.problem} (see {folder}/{each.log})", "bad") for each in failures),
            paragraph(
                f"{len(rows) - len(failures)} built, {len(failures)} failed. Binaries, patches and logs: {folder}/ID/. "
                f"The table: {folder}/builds.csv"
            ),
        ]
    )
