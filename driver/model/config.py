"""The keys of looppunch.toml, and messages for mistakes in it."""

import difflib
import os
import re
import shlex
import tomllib
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, BeforeValidator, ByteSize, ConfigDict, Field, ValidationError, model_validator

from looppunch.driver.base.errors import UsageError
from looppunch.driver.base.files import CONFIG_NAME
from looppunch.driver.model.accuracy import Accuracy

PLACEHOLDER = re.compile(r"(?<!\$)\{([A-Za-z_]+\d*)\}")
SHELL_OPERATOR = re.compile(r"(?<!\S)(?:[12&]?>+|<|\|\|?|&&|;(?!\S))")
QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.""")
TYPOGRAPHIC = re.compile(r"[\xa0\u2007\u200b\u202f]|(?<!\S)[\u2010-\u2014\u2212](?=\S)|(?<![^\s=])[\u2018\u201c]")
MOST_CHARACTERS, MOST_KEY_PARTS = 1_000_000, 16
TEXT_OR_COMMENT = re.compile(
    r"""#.*|"{3}(?:[^\\]|\\[\s\S])*?(?:"{3,5}|\Z)|'{3}[\s\S]*?(?:'{3,5}|\Z)|"(?:[^"\\\n]|\\.)*+"?|'[^'\n]*+'?"""
)
DEEP_KEY = re.compile(rf"(?:\.[ \t]*+[\w-]++[ \t]*+){{{MOST_KEY_PARTS}}}")
PLAIN_WORDS = {
    "string_too_short": "a command",
    "string_type": "one string",
    "model_type": "a table",
    "dict_type": "a table",
    "tuple_type": "a list",
    "sequence_str": "a list",
}


def parse_duration(value: object) -> object:
    """Return seconds for text such as 90s, 10m or 1h30m. Other values pass through."""
    if not isinstance(value, str):
        return value
    part = r"(\d+\.?\d*|\.\d+)\s*(ms|h|min|m|s|$)\s*"
    if not re.fullmatch(f"(?:{part})+", value.strip()):
        raise ValueError(f"{value!r} is not a length of time; write it like 90s, 10m or 1h30m")
    scale = {"ms": 1e-3, "h": 3600, "min": 60, "m": 60, "s": 1, "": 1}
    return sum(float(number) * scale[unit] for number, unit in re.findall(part, value.strip()))


def _listed(value: object) -> object:
    return [value] if isinstance(value, str | dict) else value


def _words(value: object) -> object:
    return shlex.split(value) if isinstance(value, str) else value


Allowance = Literal["else", "then", "skipping-checks", "doing-nothing"]
Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)


class Arguments(Table):
    """An input made of arguments, which take the place of {input}."""

    args: Annotated[tuple[str, ...], BeforeValidator(_words)]


InputList = Annotated[tuple[str | Arguments, ...], BeforeValidator(_listed)]
Choices = tuple[tuple[str, str], ...]  # a value for each of the [options] that is not at its first


class Inputs(Table):
    all: InputList = ()
    train: InputList = ()
    test: InputList = ()
    derive: bool = True

    @property
    def has_training(self) -> bool:
        return bool(self.all or self.train)


class Loops(Table):
    include: Names = ()
    exclude: Names = ()
    pin: Names = ()
    ban: Names = ()
    allow: Annotated[tuple[Allowance, ...], BeforeValidator(_listed)] = ()
    min_share: float = Field(default=0.01, ge=0, le=1)
    max_candidates: int = Field(default=25, ge=1)

    @property
    def banned(self) -> frozenset[str]:
        """The names of the banned strategies and repairs, without a `+`."""
        return frozenset(name.strip().removeprefix("+") for name in self.ban)


class Measure(Table):
    clock: Literal["auto", "cpu", "wall", "instructions"] = "auto"
    min_gain: float = Field(default=0.03, ge=0, lt=1)
    max_pairs: int = Field(default=60, ge=6)
    memcheck: Literal["lazy", "all"] = "lazy"
    checker: Literal["auto", "valgrind", "sanitizers"] = "auto"
    allow_varying_output: bool = False


class RunLimits(Table):
    time: Annotated[Annotated[float, Field(gt=0)] | None, BeforeValidator(parse_duration)] = None
    memory: ByteSize | None = None
    output: ByteSize | None = None


class Tree(Table):
    ignore: Names = ()
    writable: Names = ()


class Config(Table):
    build: str = Field(min_length=1)
    run: str = Field(min_length=1)
    output: Names = ()
    stdin: str | None = None
    workdir: str = "."
    env: dict[str, str] = {}
    tests: str | None = Field(default=None, min_length=1)
    options: dict[str, Names] = {}
    inputs: Inputs = Inputs()
    accuracy: Accuracy = Field(default_factory=lambda: Accuracy.model_validate({}))
    loops: Loops = Loops()
    measure: Measure = Measure()
    limits: RunLimits = RunLimits()
    tree: Tree = Tree()

    @property
    def words(self) -> list[str]:
        return shlex.split(self.run)

    @property
    def program(self) -> str:
        """The path of what `run` starts, from the project's root."""
        return self.from_root(self.words[0])

    def values(self, choices: Choices = ()) -> dict[str, str]:
        """Return the value of each of the [options]: the chosen one, or else its first."""
        return {name: listed[0] for name, listed in self.options.items()} | dict(choices)

    def choices(self, values: Mapping[str, str]) -> Choices:
        """Return those of a variant's values that are not the first of their option."""
        if unknown := sorted(values.keys() - self.options.keys()):
            raise UsageError(
                f"the variant runs with {unknown[0]} = {values[unknown[0]]!r}, and the config has no such option. "
                f"Add {unknown[0]} under [options], with the original's value first"
            )
        return tuple((name, values[name]) for name, first in self.values().items() if values.get(name, first) != first)

    def from_root(self, name: str) -> str:
        """Return the path from the project's root to what the run calls `name`."""
        return os.path.normpath(os.path.join(self.workdir, name))

    @model_validator(mode="after")
    def _has_one_limit(self) -> "Config":
        """Accuracy cannot refuse this itself, since a stored result holds its --bound beside `loss`."""
        if self.accuracy.loss and self.accuracy.bound != self.accuracy.loss:
            raise ValueError("accuracy: `bound` and `loss` are both limits; keep one")
        return self

    @model_validator(mode="after")
    def _commands_fit_together(self) -> "Config":
        try:
            words = self.words
        except ValueError:
            raise ValueError("run: a quote is never closed") from None
        if not words:
            raise ValueError('run: it is empty; name the program, as in run = "./blur {input}"')
        if operators := set(SHELL_OPERATOR.findall(re.sub(QUOTED, "_", self.run))):
            raise ValueError(
                f"run: there is no shell, so {min(operators)!r} would reach the program as an argument. "
                'Stdout is captured already; to feed stdin, set stdin = "{input}"; for a pipeline, run a script'
            )
        commands = [("build", self.build), ("run", self.run), ("tests", self.tests or "")]
        for key, command in commands + [(f"options.{name}", " ".join(each)) for name, each in self.options.items()]:
            if found := TYPOGRAPHIC.search(QUOTED.sub("_", command)):
                raise ValueError(
                    f"{key}: it holds the character {unicodedata.name(found[0]).lower()}, as copied text may. "
                    "Type a plain one, or put that word in 'quotes' if it is meant"
                )
        if re.match(r"\w+=", words[0]):
            raise ValueError(f"run: there is no shell to read {words[0]}; set variables in the [env] table")
        texts = self.build, self.run, self.stdin or "", self.workdir, self.tests or "", *self.tree.writable
        if "\0" in "".join([*texts, *self.output, *self.env, *self.env.values()]):
            raise ValueError("a command, a name or a variable holds a zero character, which no program can be given")
        known = ["input", "output", "outdir", *(f"output{n + 1}" for n in range(len(self.output)))]
        used = set(PLACEHOLDER.findall(" ".join([self.run, self.stdin or "", *self.env.values()])))
        self._check_options(known, used)
        known += self.options
        for name in sorted(used - set(known)):
            if close := difflib.get_close_matches(name.lower(), known, 1, 0.5):
                raise ValueError(f"run: {{{name}}} is no placeholder; did you mean {{{close[0]}}}?")
            if self.options and name in PLACEHOLDER.findall(QUOTED.sub("_", self.run)):
                raise ValueError(f"run: {{{name}}} is not under [options]. List its values, or quote it as text")
        if "output" in used and not self.output:
            raise ValueError('run uses {output}, so name that file, as in output = "out.pgm"')
        if "input" in used and not self.inputs.has_training:
            raise ValueError('run uses {input}, so list the inputs, as in [inputs] all = ["data/*.txt"]')
        if "input" not in used and (self.inputs.has_training or self.inputs.test):
            raise ValueError('inputs are listed but never used; put {input} in run, or set stdin = "{input}"')
        for name in self.output:
            if not name or Path(name).is_absolute() or ".." in Path(name).parts:
                raise ValueError(f"output: {name!r} must be a name inside the project, such as out.pgm")
            if re.search("{(input|name|stem)}", name) and ("input" not in used or used & {"output", "outdir"}):
                raise ValueError(
                    f"output: {name!r} is for a program that names its result after {{input}}, and takes no {{output}}"
                )
        if os.path.isabs(self.workdir) or self.from_root(".").split("/")[0] == "..":
            raise ValueError(f"workdir: {self.workdir!r} must be a folder inside the project, such as tests")
        return self

    def _check_options(self, placeholders: Sequence[str], used: Collection[str]) -> None:
        for name, listed in self.options.items():
            if name in placeholders or not PLACEHOLDER.fullmatch(f"{{{name}}}"):
                raise ValueError(f"options.{name}: choose another name, of letters and underscores, such as effort")
            if name not in used or f"{{{name}}}" in self.words[0]:
                raise ValueError(f"options.{name}: put {{{name}}} among the arguments in `run`, where its values go")
            if not listed or "\0" in "".join(listed):
                raise ValueError(f'options.{name}: list its values with the original first, as in ["-m 6", "-m 4"]')
            for value in listed:
                try:
                    shlex.split(value)
                except ValueError:
                    raise ValueError(f"options.{name}: a quote in {value!r} is never closed") from None


def load_config(
    root: Path, overrides: Mapping[str, Any] | None = None, fallback: Mapping[str, Any] | None = None
) -> Config:
    """Load the config, or else `fallback`, and apply `overrides`. Both are shaped like the file."""
    path = root / CONFIG_NAME
    data = merged(_read(path) if path.exists() else fallback or {}, overrides or {})
    if not path.exists() and "run" not in data:
        raise UsageError(
            f"there is no {CONFIG_NAME} in {root}.\n"
            'Write one with `looppunch init`, or give the essentials as flags: looppunch tune --run "./prog"'
        )
    return validate(data, CONFIG_NAME if path.exists() else "the options")


def validate(data: Mapping[str, Any], source: str) -> Config:
    try:
        return Config.model_validate(data)
    except ValidationError as error:
        problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise UsageError("\n".join(dict.fromkeys(f"{source}: {_explain(p)}" for p in problems))) from None


def _read(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{CONFIG_NAME} is not UTF-8, which TOML requires; save it as UTF-8") from None
    except OSError as error:
        raise UsageError(f"{CONFIG_NAME} cannot be read: {error.strerror}") from None
    if len(text) > MOST_CHARACTERS:
        raise UsageError(f"{CONFIG_NAME} is over {MOST_CHARACTERS:,} characters long. List inputs by a glob")
    if DEEP_KEY.search(TEXT_OR_COMMENT.sub("_", text)):  # tomllib's memory grows with the square of a key's depth
        raise UsageError(f"{CONFIG_NAME} has a key of more than {MOST_KEY_PARTS} dotted parts; no real one has over 3")
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise UsageError(f"{CONFIG_NAME} nests too deeply") from None
    except tomllib.TOMLDecodeError as error:
        found = re.search(r"line (\d+)", str(error))
        line = text.split("\n")[int(found[1]) - 1] if found else text.rstrip().rpartition("\n")[2]
        hints = {
            "[“”‘’]": "Use straight quotes, not typographic ones.",
            "\xa0": "The line holds a no-break space; use a plain one.",
            "^\\s*```": "Take out the lines with ```, which came along from Markdown.",
            "\0": "Save the file as UTF-8.",
            r"=\s*[\d.]+\s*%": "Write a share as a fraction: 0.10 for 10%.",
            r"=\s*\d+,\d": "Write decimals with a point: 0.10.",
            r"=\s*\.\d": "Put a digit before the point: 0.5, not .5.",
            r"^\s*\w+\s*:": "Write each setting as key = value.",
            r"\\": "Use / in paths, and 'single quotes' around text with backslashes.",
            r"=\s*[A-Za-z./]": 'Text needs "quotes".',
        }
        hint = next((hint for pattern, hint in hints.items() if re.search(pattern, line)), "")
        raise UsageError(f"{CONFIG_NAME}: {error}\n    {line[:200]}\n{hint}".rstrip()) from None
    except ValueError:
        raise UsageError(f"{CONFIG_NAME} holds a number with too many digits") from None


def merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    whole = dict(base)
    for key, value in over.items():
        both = isinstance(value, Mapping) and isinstance(whole.get(key), Mapping)
        whole[key] = merged(whole[key], value) if both else value
    return whole


def keys_of(model: type[BaseModel], table: str = "") -> Iterator[tuple[str, str]]:
    for name, field in model.model_fields.items():
        yield table, field.alias or name
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from keys_of(kind, f"{table}.{field.alias or name}".lstrip("."))


def _explain(problem: Mapping[str, Any]) -> str:
    parts = [part for part in problem["loc"] if isinstance(part, str) and part not in ("str", "Arguments")]
    key, table = ".".join(parts), ".".join(parts[:-1])
    if problem["type"] == "missing":
        example = {"build": '"make"', "run": '"./prog {input}"'}.get(key)
        return f"{key} is missing" + (f"; add {key} = {example} above the first [table]" if example else "")
    if problem["type"] == "extra_forbidden":
        keys = list(keys_of(Config))
        here = [name for home, name in keys if home == table]
        homes = [home for home, name in keys if name == parts[-1]]
        close = difflib.get_close_matches(parts[-1].lower(), here, 1)
        if homes:
            return f"{key}: {parts[-1]} belongs " + (f"under [{homes[0]}]" if homes[0] else "above the first [table]")
        return f"{key} is not a key; " + (f"did you mean {close[0]}?" if close else f"the keys are {', '.join(here)}")
    return f"{key}: {describe_problem(problem)}" if key else describe_problem(problem)


def describe_problem(problem: Mapping[str, Any]) -> str:
    """Put one of pydantic's errors in plain words."""
    message: str = problem["msg"].removeprefix("Value error, ").replace("Input should be", "it should be")
    if problem["type"] in PLAIN_WORDS:
        message = f"it should be {PLAIN_WORDS[problem['type']]}"
    if problem["type"] != "value_error":
        message += f", not {problem['input']!r}"
    if problem["type"] == "literal_error" and (
        close := difflib.get_close_matches(str(problem["input"]).lower(), re.findall(r"'([^']+)'", problem["msg"]), 1)
    ):
        message += f"; did you mean {close[0]!r}?"
    return message
