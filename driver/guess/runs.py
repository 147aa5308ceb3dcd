"""Guesses how a program is run and what it writes, by running it in a copy of the tree.

The usual command lines are tried on the project's likeliest data files. The first that exits with 0, prints no
help and writes something is taken, with the files on which it does so. The output's first bytes choose the reader.
"""

import glob
import re
import shlex
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from looppunch.driver.base.errors import OriginalError
from looppunch.driver.base.files import head
from looppunch.driver.base.runner import Limits
from looppunch.driver.build.inputs import Input
from looppunch.driver.build.snapshot import RUN_DIRS, Snapshot
from looppunch.driver.guess.builds import TrialBuild
from looppunch.driver.guess.systems import source_text
from looppunch.driver.measure.host import Host
from looppunch.driver.measure.run_dir import RunDir, shell_line
from looppunch.driver.model.config import Config, merged
from looppunch.driver.quality.readers import reader_for

Settings = dict[str, Any]  # shaped like looppunch.toml

ONE_RUN = Limits(seconds=10, memory=4 << 30, output=512 << 20, processes=256)
ALL_RUNS_SECONDS = 25
MOST_GROUPS, MOST_INPUTS, MOST_FAILURES = 6, 200, 5
LEAST_HELP_LINES, LEAST_HELP_WIDTH, LEAST_HELP_SHARE = 5, 12, 2 / 3
DATA_SUFFIX = re.compile(r"\.(txt|dat|in|csv|tsv|json|p[bgpn]m|png|jpe?g|bmp|tga|wav|npy|bin|raw|y4m|yuv|obj|mtx|fa)")
DATA_FOLDER = re.compile(r"(^|/)(data|inputs?|train\w*|samples?|images?|scenes?)(/|$)", re.IGNORECASE)
HELD_OUT = re.compile(r"(^|/)(tests?|held.?out)(/|$)", re.IGNORECASE)
NOT_DATA = re.compile(
    r"(^|/)(\.|docs?/|debian/|CMake|meson|Makefile|README|LICEN[CS]E|COPYING|CHANGE|NEWS|AUTHORS|TODO|requirements)"
    r"|compile_commands|\.(c|h|cc|cpp|md|py|sh|am|ac|pc|toml)$|\.[a-z]+\.in$",
    re.IGNORECASE,
)
OUTPUT_FORMS = ("{input} {output}", "-o {output} {input}", "{input} -o {output}", "-i {input} -o {output}")
USAGE = re.compile(r"^.{0,40}\busage\b", re.IGNORECASE | re.MULTILINE)
READS_STDIN = re.compile(r"\b(stdin|STDIN_FILENO|getchar|scanf)\b")


@dataclass(frozen=True)
class TrialRun:
    """`left` says what the user must still settle. Where the run `works`, that is only a matter of quality."""

    settings: Settings
    works: bool
    left: list[str]
    is_slow: bool = False
    follows_input: bool = False  # it wrote a file that is named after the input, which `output` cannot name
    rejected: tuple[str, ...] = ()  # guessed inputs on which it does not work


def find_run(host: Host, trial: TrialBuild, program: str, given: Mapping[str, Any]) -> TrialRun:
    """What is `given` is kept. Where nothing works, the most telling failure is returned, with what it printed."""
    deadline, failed = time.monotonic() + ALL_RUNS_SECONDS, []
    source = "".join(source_text(host.project.snapshot.root / name) for name in trial.sources)
    attempt = partial(_attempt, host, trial, source)
    for settings in _command_lines(host.project.snapshot, source, program, given):
        is_guessed = "inputs" in settings and "inputs" not in given
        tried = _attempt_inputs(attempt, settings, deadline) if is_guessed else attempt(settings)
        if tried.works:
            return tried
        failed.append(tried)
        if time.monotonic() > deadline:
            break
    return min(failed, key=lambda each: (not each.follows_input, "inputs" in each.settings))


def is_help(printed: str, source: str) -> bool:
    """Whether a run printed a usage message, or little but lines that stand word for word in its source."""
    lines = [line.strip() for line in printed.splitlines() if line.strip()]
    fixed = sum(len(line) >= LEAST_HELP_WIDTH and line in source for line in lines)
    return bool(USAGE.search(printed)) or fixed >= max(LEAST_HELP_LINES, LEAST_HELP_SHARE * len(lines))


def _command_lines(snapshot: Snapshot, source: str, program: str, given: Mapping[str, Any]) -> Iterator[Settings]:
    start = shlex.quote(f"./{program}")
    takes_arguments = bool(re.search(r"\bmain\s*\(\s*(const\s+)?(int\s+)?(const\s+)?\w+\s*,", source))
    groups = [given["inputs"]] if "inputs" in given else list(islice(input_groups(snapshot), MOST_GROUPS))
    outputs = [" {output}", ""] if "output" in given and takes_arguments else [""]
    is_fed = "{input}" in given.get("stdin", "")
    may_be_fed = is_fed or ("stdin" not in given and bool(READS_STDIN.search(source)))
    lines: list[Settings] = []
    for inputs in groups:
        if not is_fed and (takes_arguments or ("inputs" in given and not may_be_fed)):
            lines += [{"run": f"{start} {{input}}{end}", "inputs": inputs} for end in outputs]
        if not is_fed and takes_arguments and "output" not in given:
            name = "out" + Path(str(_first(inputs.get("all") or inputs["train"]))).suffix.strip("*")
            lines += [{"run": f"{start} {form}", "inputs": inputs, "output": name} for form in OUTPUT_FORMS]
        if may_be_fed:
            lines += [{"run": start + end, "stdin": "{input}", "inputs": inputs} for end in outputs]
    plain = [] if "inputs" in given else [{"run": start + end} for end in outputs]
    # A program that ignores its arguments seems to take any input, so one that runs without any is believed.
    for line in lines + plain if may_be_fed and not takes_arguments else plain + lines:
        yield merged(line, given)


def _first(listed: str | Sequence[object]) -> object:
    return listed if isinstance(listed, str) else listed[0]


def input_groups(snapshot: Snapshot) -> Iterator[Settings]:
    """Files of one kind in one folder, which the tune splits, unless a test folder has files of that kind."""
    groups: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for name, entry in snapshot.entries.items():
        folder, suffix = str(Path(name).parent), Path(name).suffix.lower()
        is_likely = DATA_SUFFIX.fullmatch(suffix) or DATA_FOLDER.search(folder)
        if entry.kind in ("file", "large") and is_likely and not NOT_DATA.search(name) and not entry.mode & 0o100:
            groups[folder, suffix].append(glob.escape(name))
    order = sorted(groups, key=lambda k: (bool(HELD_OUT.search(k[0])), not DATA_FOLDER.search(k[0]), -len(groups[k])))
    for key in order:
        held = next((groups[k] for k in order if k != key and k[1] == key[1] and HELD_OUT.search(k[0])), None)
        yield _split(groups[key], held or [])


def _split(names: list[str], held: list[str]) -> Settings:
    """Return the [inputs] table."""
    return {"train": names[:MOST_INPUTS], "test": held[:MOST_INPUTS]} if held else {"all": names[:MOST_INPUTS]}


def as_patterns(root: Path, names: Sequence[str]) -> list[str]:
    """Return one glob in place of the names, where it matches just those."""
    pattern = str(Path(names[0]).with_name("*" + Path(names[0]).suffix))
    is_same = {*map(glob.escape, glob.glob(pattern, root_dir=root))} == {*names}
    return [pattern] if is_same and len(names) > 1 else list(names)


def _attempt_inputs(attempt: Callable[[Settings], TrialRun], settings: Settings, deadline: float) -> TrialRun:
    """Tries a command line on each guessed input, as far as time allows, and keeps those on which it works alike."""
    listed = settings["inputs"]
    train, test = listed.get("all") or listed["train"], listed.get("test", [])
    runs: dict[str, TrialRun] = {}
    for name in train + test:
        runs[name] = attempt(settings | {"inputs": {"train": [name]}})
        is_hopeless = len(runs) >= MOST_FAILURES and not any(run.works for run in runs.values())
        if is_hopeless or runs[name].follows_input or time.monotonic() > deadline:
            break
    best = next((run for run in runs.values() if run.works or run.follows_input), runs[train[0]])
    if not best.works:
        return replace(best, settings=best.settings | {"inputs": settings["inputs"]})
    output = best.settings.get("output")
    rejected = tuple(name for name, run in runs.items() if not run.works or run.settings.get("output") != output)
    train, test = ([name for name in names if name not in rejected] for names in (train, test))
    inputs = _split(train, test) if train else _split(test, [])
    return replace(best, settings=best.settings | {"inputs": inputs}, rejected=rejected)


def _attempt(host: Host, trial: TrialBuild, source: str, settings: Settings) -> TrialRun:
    project = host.project
    config = Config.model_validate(settings | {"build": trial.guess.command})
    given = project.train[0]
    is_only_input = project.config.inputs.has_training and len(project.train) + len(project.test) == 1
    if config.inputs.train and not project.config.inputs.has_training:
        name = glob.glob(str(config.inputs.train[0]), root_dir=project.snapshot.root)[0]
        given = Input(name, name)
    run_dir = RunDir(host.workspace.with_config(config), host.workspace.out.work / RUN_DIRS / "try")
    run_dir.restore(trial.built)
    before, line = _stamps(run_dir.tree), shell_line(config, given)
    try:
        run = run_dir.run(trial.built, given, ONE_RUN)
    except OriginalError as error:
        return TrialRun(settings, False, [str(error)])
    said = (head(run.output.stdout) + head(run.stderr)).decode(errors="replace").replace(f"{run_dir.tree}/", "")
    written = [name for name, stamp in _stamps(run_dir.tree).items() if before.get(name) != stamp]
    if run.finished.stopped == "time":
        slow = f"run: `{line}` takes over {ONE_RUN.seconds:g} s. Give it arguments that take 0.1 to 2 s, and `output`."
        return TrialRun(settings, False, [slow], is_slow=True)
    files = dict(zip(run.output.names, run.output.files, strict=True))
    if written and not config.output and not reader_for(run.output.stdout):
        name = max(written, key=lambda name: (run_dir.tree / name).stat().st_size)
        if run.finished.ok and not is_only_input and _is_named_after(name, given) and Path(name).name not in source:
            ask = "Add the option that names the file, with {output} and `output`, or the one that writes to stdout."
            problem = f"run: `{line}` writes {name}, a name that changes with the input.\n{ask}"
            return TrialRun(settings, False, [problem], follows_input=True)
        settings, files = settings | {"output": name}, {name: run_dir.tree / name}
    prints_help = USAGE.search(said) if "output" in settings else is_help(said, source)
    if not run.finished.ok or prints_help or not all(map(head, files.values())):
        how = "writes no result" if run.finished.ok else run.finished.describe()
        shown = "".join(f"\n    {each}" for each in said.strip().splitlines()[:12])
        ask = "Give it its arguments; {input} stands for each of [inputs], and {output} for the file named in `output`."
        return TrialRun(settings, False, [f"run: `{line}` {how}{':' if shown else '.'}{shown}\n{ask}"])
    name, path = next(iter(files.items()))
    accuracy = _reader(name, path, "bound" in settings.get("accuracy", {}))
    if accuracy is None and not settings.get("accuracy", {}).keys() - {"bound"}:
        ask = 'set dtype = "float32" or the like for a raw array, read = "size", or a `command` that scores it'
        return TrialRun(settings, True, [f"accuracy: {name} is in no format that is known; {ask}."])
    chosen = settings.get("accuracy", {}).keys() - {"bound"}
    return TrialRun(merged({"accuracy": accuracy}, settings) if accuracy and not chosen else settings, True, [])


def _is_named_after(name: str, given: Input) -> bool:
    return bool(given.path and re.search(rf"(?<![^\W_]){re.escape(Path(given.path).stem)}(?![^\W_])", Path(name).name))


def _stamps(tree: Path) -> dict[str, tuple[int, int]]:
    statuses = {path: path.lstat() for path in tree.rglob("*") if path.is_file()}
    return {str(path.relative_to(tree)): (each.st_size, each.st_mtime_ns) for path, each in statuses.items()}


def _reader(name: str, path: Path, has_bound: bool) -> Settings | None:
    """Return the [accuracy] table for an output, or None for unknown bytes. A bound given alone is a ratio."""
    if read := "image" if name.endswith(".tga") else reader_for(path):
        return {"read": read, "metric": "psnr" if read == "image" and not has_bound else "nrmse"}
    start = head(path)
    if b"\0" in start or start.decode(errors="replace").count("\ufffd") > len(start) / 10:
        return None
    if name.endswith((".json", ".jsonl")) or re.match(rb'\s*\[?\s*\{\s*"', start):
        return {"read": "json"}
    return {"read": "csv"} if name.endswith((".csv", ".tsv")) else {}
