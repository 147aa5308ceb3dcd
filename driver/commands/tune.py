"""`tune`: finds the fastest variant within the bound."""

import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from looppunch.driver.base.errors import UsageError
from looppunch.driver.base.files import PathLike
from looppunch.driver.base.progress import Progress
from looppunch.driver.commands.arguments import command
from looppunch.driver.commands.steering import check_bans, read_steering, starting_selection
from looppunch.driver.execute.session import Options, open_session
from looppunch.driver.guess.starter import complete
from looppunch.driver.model.result import Result, Search
from looppunch.driver.tune.run import run_tune
from looppunch.driver.tune.tuning import Plan


@command
def tune(
    files: Sequence[PathLike] = (),
    *,
    bound: float | Sequence[float] = (),
    search: Search | None = None,
    paper: bool = False,
    start: str | Sequence[str] = (),
    max_loops: int | None = None,
    budget: float | None = None,
    root: PathLike = ".",
    config: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    fresh: bool = False,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Result:
    """Profile, search, confirm and rank. `config` is laid over looppunch.toml, or stands in for it.

    Without a config, `files` are the C files of a program, and `build` and `run` are worked out.
    `start` is the variant to search from: `best`, an id, a saved file, or a list of SPECs.
    `budget` is in seconds. With several bounds, the result is for the first, and its `also` has the others. Ctrl-C
    returns what has been confirmed, with `stopped` set.
    """
    began = time.monotonic()
    if paper and search == "auto":
        raise UsageError("--paper is the paper's method, and `auto` is not; drop one, or choose another --search")
    bounds = tuple(bound) if isinstance(bound, Sequence) else (bound,)
    if start and search not in (None, "auto", "greedy"):
        raise UsageError(f"--from goes with --search auto or greedy; {search} has no starting point")
    config = complete(Path(root).resolve(), list(map(str, files)), config or {}, progress or Progress(), fresh)
    with open_session(root, Options(config, jobs, scheduler, fresh, progress, derive=not paper)) as session:
        check_bans(session.config.loops)
        steering = partial(read_steering, session, starting_selection(session.root, start))
        plan = Plan(bounds, search or ("greedy" if paper else "auto"), paper, max_loops, budget, steering)
        return run_tune(session, plan, began)
