"""`tune`: finds the fastest variant within the bound."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from looppunch.driver.base.errors import UsageError
from looppunch.driver.base.files import PathLike
from looppunch.driver.base.progress import Progress
from looppunch.driver.commands.arguments import command
from looppunch.driver.execute.session import Options, open_session
from looppunch.driver.guess.starter import complete
from looppunch.driver.model.result import Result, Search
from looppunch.driver.tune.run import Plan, run_tune


@command
def tune(
    files: Sequence[PathLike] = (),
    *,
    bound: float | Sequence[float] = (),
    search: Search | None = None,
    paper: bool = False,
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
    `budget` is in seconds. With several bounds, the result is for the first, and its `also` has the others. Ctrl-C
    returns what has been confirmed, with `stopped` set.
    """
    began = time.monotonic()
    if paper and search == "auto":
        raise UsageError("--paper is the paper's method, and `auto` is not; drop one, or choose another --search")
    bounds = tuple(bound) if isinstance(bound, Sequence) else (bound,)
    plan = Plan(bounds, search or ("greedy" if paper else "auto"), paper, max_loops, budget)
    config = complete(Path(root).resolve(), list(map(str, files)), config or {}, progress or Progress(), fresh)
    with open_session(root, Options(config, jobs, scheduler, fresh, progress)) as session:
        return run_tune(session, plan, began)
