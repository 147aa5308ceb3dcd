"""The commands that build and run the project: profile, tune, build and check."""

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


def check(
    words: Annotated[
        list[str] | None,
        Argument(metavar="[SELECTION]", help="`best` (the default), an id, or a saved file.", show_default=False),
    ] = None,
    specs: Specs = None,
    patch: Annotated[str | None, Option(metavar="FILE", help="Measure this patch, or with - the one on stdin.")] = None,
    reverse: Annotated[bool, Option("--reverse", help="The tree holds the patch already.")] = False,
    options: Annotated[
        list[str] | None, Option("--option", metavar="NAME=VALUE", help="Run it with this value. Repeatable.")
    ] = None,
    inputs: Annotated[
        list[str] | None, Option("--input", metavar="GLOB...", help="Inputs in place of the config's. Repeatable.")
    ] = None,
    bound: Annotated[str | None, Option(metavar="B", help="Default: the one that it was tuned for.")] = None,
    save: Annotated[Path | None, Option(metavar="FILE", help="Write the variant to a file, if it holds.")] = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Measure a variant again, or a patch; fail if the bound does not hold."""
    from looppunch.driver.cli.printing import print_check

    selection, more = _split(words or [], bool(inputs), bool(specs))
    if bare := next((each for each in options or () if "=" not in each), None):
        raise UsageError(f"--option takes a name under [options] and its value, as in effort='-m 4', not {bare!r}")
    with live_progress() as progress:
        checked = looppunch.check(
            selection,
            loops=specs or (),
            patch=patch,
            reverse=reverse,
            options=dict(each.split("=", 1) for each in options or ()),
            inputs=[*(inputs or ()), *more],
            bound=None if bound is None else parse_bound(bound),
            save=save,
            jobs=jobs,
            progress=progress,
        )
        if save and not checked.saved:
            progress.say(f"{save} is not written, since the check fails.")
    if patch and not as_json:
        checked = checked.model_copy(update={"perforations": ["the patch" if patch == "-" else patch]})
    print_outcome(checked, as_json, print_check)
    raise Exit(0 if checked.holds else 1)


def _split(words: list[str], has_inputs: bool, has_specs: bool) -> tuple[str | None, list[str]]:
    """Tell the selection from inputs: of the words that `--input data/*` expands to, all but one arrive here."""
    from looppunch.driver.storage.variant_file import is_saved_variant

    more = [word for word in words if has_inputs and word != "best" and Path(word).exists()]
    more = [word for word in more if has_specs or not is_saved_variant(Path(word))]
    chosen = [word for word in words if word not in more]
    if len(chosen) > 1:
        raise UsageError(f"check takes one variant, not {' and '.join(chosen[:2])}; inputs go after --input")
    return next(iter(chosen), None), more
