"""Guesses how a program is run where the user has not said: alone, on the likeliest data files, or fed with them."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from looppunch.driver.build.inputs import file_input
from looppunch.driver.build.snapshot import Snapshot
from looppunch.driver.guess.builds import TrialBuild
from looppunch.driver.guess.trials import Settings, TrialRun, Trials
from looppunch.driver.model.config import merged

SECONDS = 10
MOST_TRIED = 3
DATA_SUFFIX = re.compile(r"\.(txt|dat|in|csv|tsv|json|p[bgpn]m|png|jpe?g|bmp|tga|tiff?|wav|flac|npy|bin|raw|y4m|mtx)")
DATA_FOLDER = re.compile(r"(^|/)(data|inputs?|train\w*|samples?|images?|scenes?)(/|$)", re.IGNORECASE)
NOT_DATA = re.compile(
    r"(^|/)(\.|docs?/|debian/|CMake|meson|Makefile|README|LICEN[CS]E|COPYING|CHANGE|NEWS|AUTHORS|TODO|requirements)"
    r"|compile_commands|\.(c|h|cc|cpp|md|py|sh|am|ac|pc|toml)$|\.[a-z]+\.in$",
    re.IGNORECASE,
)
READS_STDIN = re.compile(r"\b(stdin|STDIN_FILENO|getchar|scanf)\b")


def guess_run(build: TrialBuild, given: Mapping[str, Any]) -> TrialRun:
    """What is `given` is kept. Where nothing works, the first failure is returned, with what it printed."""
    trials, project, failed = Trials(build, SECONDS), build.workspace.project, []
    names = [] if "inputs" in given else _likeliest_data(project.snapshot)
    for settings in _command_lines(trials.source, build.programs[0], given, names):
        is_guessed = "inputs" in settings and "inputs" not in given
        for at, first in enumerate(names[:MOST_TRIED] if is_guessed else [""]):
            tried = trials.attempt(
                settings, file_input(trials.root, first) if first else project.train[0], is_guess=True
            )
            if tried.works:
                return trials.with_inputs(tried, names[at:] + names[:at]) if first else tried
            failed.append(tried)
            if tried.is_slow:
                return tried
    return min(failed, key=lambda each: "inputs" in each.settings)


def _command_lines(source: str, program: str, given: Mapping[str, Any], names: list[str]) -> Iterator[Settings]:
    start = shlex.quote(f"./{program}")
    takes_arguments = bool(re.search(r"\bmain\s*\(\s*(const\s+)?(int\s+)?(const\s+)?\w+\s*,", source))
    ends = [" {output}", ""] if "output" in given and takes_arguments else [""]
    is_fed = "{input}" in given.get("stdin", "")
    may_be_fed = is_fed or ("stdin" not in given and bool(READS_STDIN.search(source)))
    lines: list[Settings] = []
    if not is_fed and (takes_arguments or ("inputs" in given and not may_be_fed)):
        lines += [{"run": f"{start} {{input}}{end}"} for end in ends]
    if not is_fed and takes_arguments and "output" not in given:
        suffix = Path(str([*names, *given.get("inputs", {}).get("train", ()), ""][0])).suffix.strip("*")
        lines.append({"run": f"{start} {{input}} {{output}}", "output": "out" + suffix})
    lines += [{"run": start + end, "stdin": "{input}"} for end in ends if may_be_fed]
    lines = lines if "inputs" in given else [line | {"inputs": {"all": names[:1]}} for line in lines if names]
    alone = [] if "inputs" in given else [{"run": start + end} for end in ends]
    # A program that ignores its arguments seems to take any input, so one that runs without any is believed.
    return (merged(line, given) for line in (lines + alone if may_be_fed and not takes_arguments else alone + lines))


def _likeliest_data(snapshot: Snapshot) -> list[str]:
    """Return the files of one kind in one folder."""
    groups: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for name, entry in snapshot.entries.items():
        folder, suffix = str(Path(name).parent), Path(name).suffix.lower()
        is_likely = DATA_SUFFIX.fullmatch(suffix) or DATA_FOLDER.search(folder)
        if entry.kind in ("file", "large") and is_likely and not NOT_DATA.search(name) and not entry.mode & 0o100:
            groups[folder, suffix].append(name)
    return max(groups.values(), key=lambda names: (bool(DATA_FOLDER.search(names[0])), len(names)), default=[])
