"""The commands that build and run the project: profile, tune and build."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Exit, Option

import looppunch
from looppunch.driver.base.errors import UsageError
from looppunch.driver.cli.live import live_progress
from looppunch.driver.cli.options import INTERRUPTED, Fresh, Jobs, Json, Scheduler, Specs, parse_bound, print_outcome
from looppunch.driver.report.text import printable_json

Search = Literal["auto", "greedy", "exhaustive", "hybrid", "bisect"]


def profile(
    profiler: Annotated[Literal["gcov", "callgrind"], Option(help="callgrind is exact, and slower.")] = "gcov",
    jobs: Jobs = None,
    fresh: Fresh = False,
    as_json: Json = False,
) -> None:
    """List the hot loops, with their share of instructions."""
    from looppunch.driver.cli.listings import print_hotspots

    with live_progress() as progress:
        hotspots = looppunch.profile(profiler=profiler, jobs=jobs, fresh=fresh, progress=progress)
    print_outcome(hotspots, as_json, print_hotspots)


def tune(
    files: Annotated[
        list[str] | None,
        Argument(metavar="[FILE.c]...", help="The program's C files, where there is no config.", show_default=False),
    ] = None,
    bound: Annotated[
        list[str] | None, Option(metavar="B", help="The largest error, as 0.05 or 5%. Repeatable.")
    ] = None,
    search: Annotated[Search | None, Option(help="Default: auto, or greedy with --paper.")] = None,
    paper: Annotated[bool, Option("--paper", help="Only the paper's four rates, and no repairs.")] = False,
    start: Annotated[
        list[str] | None,
        Option("--from", metavar="SELECTION", help="Search from `best`, an id, or SPECs (repeatable)."),
    ] = None,
    max_loops: Annotated[
        int | None, Option(min=1, metavar="N", help="Search only the N costliest tunable loops.")
    ] = None,
    budget: Annotated[str | None, Option(metavar="TIME", help="End by this time, such as 90s or 10m.")] = None,
    jobs: Jobs = None,
    fresh: Fresh = False,
    scheduler: Scheduler = None,
    build: Annotated[str | None, Option(metavar="COMMAND", help="In place of the config's `build`.")] = None,
    run: Annotated[str | None, Option(metavar="COMMAND", help="In place of `run`.")] = None,
    output: Annotated[list[str] | None, Option(metavar="FILE", help="In place of `output`. Repeatable.")] = None,
    stdin: Annotated[str | None, Option(metavar="FILE", help="In place of `stdin`.")] = None,
    train: Annotated[
        list[str] | None, Option("--train", "--input", metavar="GLOB", help="Training inputs. Repeatable.")
    ] = None,
    test: Annotated[list[str] | None, Option(metavar="GLOB", help="Test inputs. Repeatable.")] = None,
    read: Annotated[str | None, Option(metavar="KIND", help="In place of `accuracy.read`.")] = None,
    metric: Annotated[str | None, Option(metavar="NAME", help="In place of `accuracy.metric`.")] = None,
    clock: Annotated[str | None, Option(metavar="NAME", help="auto, cpu, wall or instructions.")] = None,
    memcheck: Annotated[str | None, Option(metavar="WHEN", help="lazy, or all to check every variant.")] = None,
    as_json: Json = False,
) -> None:
    """Find the fastest variant within the error bound."""
    from looppunch.driver.report.table import print_result

    bounds = [parse_bound(each) for each in bound or ()]
    config = _given(
        build=build,
        run=run,
        output=output,
        stdin=stdin,
        inputs=_given(train=train, test=test) | ({"all": []} if train else {}),
        accuracy=_given(
            read=read, metric=metric, bound=bounds[0] if bounds and (metric or (files and bounds[0] <= 1)) else None
        ),
        measure=_given(clock=clock, memcheck=memcheck),
    )
    with live_progress() as progress:
        result = looppunch.tune(
            files or (),
            bound=bounds,
            search=search,
            paper=paper,
            start=start or (),
            max_loops=max_loops,
            budget=_parse_budget(budget) if budget is not None else None,
            config=config,
            jobs=jobs,
            fresh=fresh,
            scheduler=scheduler,
            progress=progress,
        )
        for message in (*result.warnings, *result.advice) if as_json else ():
            progress.say(message)
    if as_json:
        print(printable_json(result.to_json()))
    else:
        print_result(result)
    if result.stopped == "interrupted":
        raise Exit(INTERRUPTED)
    raise Exit(0 if any(each.best for each in (result, *result.also)) else 1)


def build(
    selections: Annotated[
        list[str] | None, Argument(metavar="[SELECTION]...", help="`best`, or ids.", show_default=False)
    ] = None,
    specs: Specs = None,
    sweep: Annotated[
        list[str] | None,
        Option(
            metavar="LOOP=SETTINGS", help="One loop at several settings, as in a.c:7=off,0.5,0.75. Repeat to cross."
        ),
    ] = None,
    measure: Annotated[bool, Option("--measure", help="Also run and time each variant.")] = False,
    front: Annotated[bool, Option("--front", help="The variants on the last tune's front.")] = False,
    every: Annotated[bool, Option("--all", help="Each candidate at each of the paper's rates.")] = False,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="DIR", help="Default: looppunch.out/builds.")
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Compile many variants in parallel."""
    from looppunch.driver.cli.listings import print_batch

    with live_progress() as progress:
        batch = looppunch.build(
            selections or (),
            loops=specs or (),
            sweep=sweep or (),
            measure=measure,
            front=front,
            every=every,
            output=output,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
        )
    print_outcome(batch, as_json, print_batch)
    raise Exit(1 if batch.failures else 0)


def _parse_budget(text: str) -> float:
    from looppunch.driver.model.config import parse_duration

    try:
        seconds = parse_duration(text)
    except ValueError as error:
        raise UsageError(f"--budget: {error}") from None
    if not isinstance(seconds, float) or seconds <= 0:
        raise UsageError("--budget must be more than 0")
    return seconds


def _given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}
