"""The `[accuracy]` table, checked as it is read.

A `Measure` says how to read an output and how to compare what was read. `Accuracy` is one measure, or a
list of them, plus the bounds, which are in the metric's own unit. Where measures have limits of their own, the error is
the greatest share of its limit that any of them uses.
"""

import difflib
import re
import shlex
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from looppunch.driver.model.units import UNITS, Quantity, Scale, Unit, parse_bound

Read = Literal["numbers", "csv", "json", "binary", "npy", "image", "audio", "wav", "video", "size", "command"]
Metric = Literal[
    "distortion",
    "nrmse",
    "max",
    "max-relative",
    "mismatch",
    "top-k",
    "psnr",
    "ssim",
    "ssimulacra2",
    "zimtohrli",
    "vmaf",
]
Over = Literal["each", "mean"]

REGION_METRICS = ("distortion", "nrmse", "mismatch", "psnr", "ssim")
DTYPES = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "float16", "float32", "float64")

PERCEPTUAL: dict[str, Read] = {"ssimulacra2": "image", "zimtohrli": "audio", "vmaf": "video"}

_DEFAULT_BOUNDS = {"psnr": 30.0, "ssim": 0.90, "top-k": 0.90, "ssimulacra2": 90.0, "zimtohrli": 0.001, "vmaf": 95.0}
_SYNONYMS = {
    "read": {"text": "numbers", "tsv": "csv", "raw": "binary", "numpy": "npy", "bytes": "size"}
    | dict.fromkeys(("sound", "mp3", "flac", "ogg"), "audio")
    | dict.fromkeys(("y4m", "mp4", "mkv", "h264"), "video")
    | dict.fromkeys(("png", "pgm", "ppm", "jpeg", "jpg", "bmp"), "image"),
    "metric": {"rmse": "nrmse", "mse": "nrmse", "l2": "nrmse", "relative": "distortion", "recall": "top-k"},
    "dtype": {"float": "float32", "double": "float64", "int": "int32", "short": "int16", "unsigned char": "uint8"},
}
_PLACEHOLDERS = ("input", "output", "reference")
_TEXT = ("numbers", "command")
_READS_OF_KEY = {
    "pattern": _TEXT,
    "ignore": (*_TEXT, "csv", "json"),
    "decimal": (*_TEXT, "csv"),
    "thousands": (*_TEXT, "csv"),
    "columns": ("csv",),
    "delimiter": ("csv",),
    "path": ("json",),
    "dtype": ("binary",),
    "offset": ("binary",),
    "byte_order": ("binary",),
    "command": ("command",),
}
_METRICS_OF_KEY = {
    "weights": ("distortion",),
    "k": ("top-k",),
    "peak": ("psnr", "ssim"),
    "tolerance": ("mismatch",),
}


def _as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


Strings = Annotated[tuple[str, ...], BeforeValidator(_as_list)]


def _check_command(command: str) -> str:
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise ValueError(f"the command cannot be split into words: {str(error).lower()}") from None
    for word in words:
        if word in ("|", "&&", "||", ">", "<", ";"):
            raise ValueError(f"the command runs with no shell, so `{word}` has no effect; put it in a script")
    for name in re.findall(r"(?<!\$)\{(\w+)[:}]", command):
        if name not in _PLACEHOLDERS and (close := difflib.get_close_matches(name.lower(), _PLACEHOLDERS, 1, 0.7)):
            raise ValueError(f"{{{name}}} is no placeholder; did you mean {{{close[0]}}}?")
    if not re.search(r"\{output(:[^}]+)?\}", command):
        raise ValueError("the command does not mention {output}, so it cannot see what a variant wrote")
    return command


Command = Annotated[str, AfterValidator(_check_command)]


@dataclass(frozen=True)
class Figure:
    """What one measure found on one input. `value` and `limit` are in its own unit; an infinite value is None."""

    name: str
    error: float
    value: float | None
    limit: float | None
    text: str
    input: str = ""


def _usual_bound(table: dict[str, Any]) -> float:
    metric = str(table.get("metric")) if table.get("against") != "input" else ""
    if metric == "max":
        raise ValueError('metric = "max" is in the output\'s own unit, so it needs a bound, such as bound = 0.5')
    return _DEFAULT_BOUNDS.get(metric, 0.10)


class Measure(BaseModel):
    """One way to read an output and compare it with the original's. docs/quality.md describes each key."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    file: str | None = None
    read: Read = "numbers"
    metric: Metric = "distortion"
    compare: Command | None = None
    weight: float = Field(default=1.0, gt=0)

    pattern: Strings = ()
    ignore: Strings = ()
    ignore_numbers: Annotated[tuple[int, ...], BeforeValidator(_as_list)] = ()
    decimal: Literal[".", ","] | None = None
    thousands: Literal[",", ".", "'", " "] | None = None
    columns: Annotated[tuple[int | str, ...], BeforeValidator(_as_list)] = ()
    delimiter: str | None = None
    path: Strings = ()
    dtype: str | None = None
    offset: int = Field(default=0, ge=0)
    byte_order: Literal["little", "big"] = "little"
    command: Command | None = None

    weights: tuple[float, ...] | None = None
    better: Literal["lower", "higher"] | None = None
    against: Literal["original", "input"] = "original"
    k: int | None = Field(default=None, gt=0)
    peak: float | None = Field(default=None, gt=0)
    tolerance: float = Field(default=0.0, ge=0)
    loss: float | None = Field(default=None, gt=0)
    bound: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _imply_the_reader(cls, table: Any) -> Any:
        """Choose the reader from a key that only one reader takes, or from a metric made for one."""
        if not isinstance(table, dict) or "read" in table or "compare" in table:
            return table
        for key, reads in _READS_OF_KEY.items():
            if table.get(key) and len(reads) == 1:
                return {**table, "read": reads[0]}
        read = (PERCEPTUAL | {"psnr": "image", "ssim": "image"}).get(str(table.get("metric")))
        if read and not table.keys() & _READS_OF_KEY.keys():
            return {**table, "read": read}
        return table

    @field_validator("read", "metric", "dtype", mode="before")
    @classmethod
    def _known_choice(cls, value: object, info: ValidationInfo) -> object:
        key = str(info.field_name)
        choices = {"read": get_args(Read), "metric": get_args(Metric), "dtype": DTYPES}[key]
        if value is None or value in choices:
            return value
        word = str(value).lower()
        likely = _SYNONYMS[key].get(word) or next(iter(difflib.get_close_matches(word, choices, n=1)), None)
        hint = f'did you mean "{likely}"? ' if likely else ""
        raise ValueError(f'"{value}" is not known; {hint}the choices are {", ".join(choices)}')

    @field_validator("pattern", "ignore")
    @classmethod
    def _valid_expressions(cls, expressions: tuple[str, ...]) -> tuple[str, ...]:
        for expression in expressions:
            try:
                re.compile(expression)
            except re.error as error:
                raise ValueError(f"'{expression}' is not a regular expression: {error}") from None
        return expressions

    @field_validator("path")
    @classmethod
    def _valid_paths(cls, paths: tuple[str, ...]) -> tuple[str, ...]:
        from looppunch.driver.model.jsonpaths import compile_path

        for path in paths:
            compile_path(path)
        return paths

    @field_validator("columns", "ignore_numbers")
    @classmethod
    def _counted_from_one(cls, places: tuple[int | str, ...]) -> tuple[int | str, ...]:
        if 0 in places:
            raise ValueError("positions count from 1, or from -1 at the end; for the first, write 1")
        return places

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, delimiter: str | None) -> str | None:
        if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
            raise ValueError('a delimiter is one character, such as ";", " " or "\\t" (in double quotes)')
        return delimiter

    @field_validator("weights")
    @classmethod
    def _usable_weights(cls, weights: tuple[float, ...] | None) -> tuple[float, ...] | None:
        if weights is not None and (not any(weights) or min(weights) < 0):
            raise ValueError("weights are 0 or more, and at least one is above 0; 0 leaves a number's error out")
        return weights

    @model_validator(mode="after")
    def _keys_fit_together(self) -> Self:
        changed = self._changed_keys()
        if self.compare is not None:
            if others := sorted(changed - {"compare", "file", "weight"}):
                raise ValueError(f"`compare` does its own reading and comparing; remove it or `{others[0]}`")
            return self
        for keys, chooser, chosen in ((_READS_OF_KEY, "read", self.read), (_METRICS_OF_KEY, "metric", self.metric)):
            for key in sorted(changed & keys.keys()):
                if chosen not in keys[key]:
                    raise ValueError(f'`{key}` goes with {chooser} = "{keys[key][0]}", not "{chosen}"')
        if self.read == "binary" and self.dtype is None:
            raise ValueError('read = "binary" needs the type of the elements, such as dtype = "float32"')
        if self.read == "command" and self.command is None:
            raise ValueError('read = "command" needs the command, such as command = "./score {output}"')
        if self.metric == "ssim" and self.read not in ("image", "npy", "video"):
            raise ValueError('metric = "ssim" compares pictures; it goes with read = "image", "video" or "npy"')
        if self.metric in PERCEPTUAL and PERCEPTUAL[self.metric] != ("audio" if self.is_sound else self.read):
            raise ValueError(f'metric = "{self.metric}" goes with read = "{PERCEPTUAL[self.metric]}"')
        if self.ignore_numbers and (self.metric in ("ssim", *PERCEPTUAL) or self.read == "video"):
            raise ValueError(f'metric = "{self.metric}" needs the whole output; remove `ignore_numbers`')
        if self.loss and self.against != "input":
            raise ValueError('`loss` goes with against = "input"; against the original, the limit is `bound`')
        if self.metric == "top-k" and self.better and self.k is None:
            raise ValueError("to rank scores, say how many of the best matter, such as k = 10")
        if self.better and (self.against == "input" or self.metric in ("psnr", "ssim", *PERCEPTUAL)):
            raise ValueError("`better` has no effect here, since this measure knows which way is better; remove it")
        if self.against == "input" and self.read in ("size", "command"):
            raise ValueError(f'against = "input" compares contents, so it does not go with read = "{self.read}"')
        if self.thousands is not None and self.thousands == (self.decimal or "."):
            other = "," if self.thousands == "." else "."
            raise ValueError(f'"{self.thousands}" cannot mark both thousands and decimals; set decimal = "{other}"')
        return self

    def _changed_keys(self) -> set[str]:
        return {key for key, field in Measure.model_fields.items() if getattr(self, key) != field.default} - {"bound"}

    @field_validator("bound", "worst", "region", mode="before", check_fields=False)
    @classmethod
    def _written_with_a_unit(cls, value: object, info: ValidationInfo) -> object:
        if isinstance(value, bool):
            raise ValueError("a bound is a number, such as 0.10")
        unit = UNITS.get(info.data.get("metric", "")) if info.data.get("against") != "input" else None
        return parse_bound(value, unit) if isinstance(value, str) else value

    @property
    def is_sound(self) -> bool:
        return self.read in ("audio", "wav")

    @property
    def title(self) -> str:
        return "compare" if self.compare else self.read if self.read in ("size", "command") else self.metric

    @property
    def limit(self) -> float | None:
        """The measure's own limit, as an error."""
        return self.loss or (None if self.bound is None else self.to_error(self.bound))

    @property
    def _quantity(self) -> Quantity:
        if self.against == "input":
            return "points lost" if self.loss else "share lost"
        return "command" if self.compare else "metric"

    @property
    def _scale(self) -> Scale:
        return Scale(self._quantity, self.metric, self.bound)

    @property
    def unit(self) -> Unit:
        return self._scale.unit

    def to_error(self, natural: float) -> float:
        return self._scale.to_error(natural)

    def from_error(self, error: float) -> float:
        return self._scale.from_error(error)

    def describe(self, error: float) -> str:
        return self._scale.describe(error)

    def as_score(self) -> "Measure":
        """Return the measure whose unit is that of one output's own score against the input."""
        return self.model_copy(update={"against": "original", "loss": None, "bound": None})


class Accuracy(Measure):
    """The whole table: its own measure, or those under `[[accuracy.measure]]`, and what error is acceptable."""

    bound: float = 0.10
    over: Over | None = None
    share: float = Field(default=1, gt=0, le=1)
    worst: float | None = None
    region: float | None = None
    check: Command | None = None
    may_change: Strings = ()
    measure: tuple[Measure, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _default_bound(cls, table: Any) -> Any:
        """Once one measure has a limit, those without take the table's bound, which becomes a share of the limits."""
        if not isinstance(table, dict):
            return table
        listed = table.get("measure")
        if isinstance(listed, list | tuple) and all(isinstance(each, dict) for each in listed):
            has_limit = [bool(each.get("loss")) or each.get("bound") is not None for each in listed]
            if any(has_limit):
                for each, has in zip(listed, has_limit, strict=True):
                    is_no_ratio = str(each.get("metric")) in UNITS and each.get("against") != "input"
                    if is_no_ratio and not has and "bound" in table:
                        raise ValueError(f"the table's `bound` is a ratio; give the {each['metric']} measure its own")
                filled = [
                    each if has else each | {"bound": table.get("bound") or _usual_bound(each)}
                    for each, has in zip(listed, has_limit, strict=True)
                ]
                return table | {"measure": filled, "bound": table.get("bound", 1.0) if all(has_limit) else 1.0}
        return table if "bound" in table else table | {"bound": table.get("loss") or _usual_bound(table)}

    @field_validator("share", mode="before")
    @classmethod
    def _a_share_of_inputs(cls, value: object) -> object:
        written = re.fullmatch(r"\s*(\d+\.?\d*)\s*%\s*", value) if isinstance(value, str) else None
        if isinstance(value, bool) or (isinstance(value, int | float) and value > 1):
            raise ValueError('it is the share of inputs that must be within the bound, such as 0.95 or "95%"')
        return float(written[1]) / 100 if written else value

    @field_validator("measure", mode="before")
    @classmethod
    def _a_list_of_tables(cls, value: object) -> object:
        if isinstance(value, dict):
            raise ValueError("measures are a list; write [[accuracy.measure]], with double brackets")
        return value

    @model_validator(mode="after")
    def _table_fits_together(self) -> Self:
        changed = self._changed_keys()
        if self.measure and changed:
            raise ValueError(f"`{min(changed)}` belongs inside one of the [[accuracy.measure]] tables")
        if self.over == "mean" and self.share < 1:
            raise ValueError('`share` counts the inputs within the bound, so it does not go with over = "mean"')
        if "weight" in changed:
            raise ValueError("`weight` weighs one [[accuracy.measure]] against the others; did you mean `weights`?")
        for number, each in enumerate(self.measure, 1):
            if each.loss and each.bound is not None:
                raise ValueError(f"measure {number} has both `bound` and `loss`; keep one")
            if self.has_limits and each.weight != 1:
                raise ValueError("each measure is held to its own limit, so `weight` has no effect; remove it")
            try:
                _ = each.limit
            except ValueError as error:
                raise ValueError(f"`bound` of measure {number}: {error}") from None
        if self.region is not None and not self.has_regions:
            raise ValueError(
                "`region` needs one measure that reads an image, an array or a sound, against the original, with "
                f"one of the metrics {', '.join(REGION_METRICS)}; or else a video"
            )
        for key, natural in (("bound", self.bound), ("worst", self.worst), ("region", self.region)):
            try:
                if natural is not None:
                    self.to_error(natural)
            except ValueError as error:
                raise ValueError(f"`{key}`: {error}") from None
        return self

    @property
    def measures(self) -> tuple[Measure, ...]:
        return self.measure or (self,)

    @property
    def has_limits(self) -> bool:
        """Whether each measure has a limit of its own, so that `bound` is a share of those."""
        return any(each.loss or each.bound is not None for each in self.measure)

    @property
    def has_regions(self) -> bool:
        """Whether the error is a mean over places in the output, so that a part of the output has one of its own."""
        if any(each.read == "video" for each in self.measures):
            return self.has_limits or not self.measure
        is_plain = not (self.measure or self.compare or self.ignore_numbers or self.weights) and self.against != "input"
        return is_plain and (self.is_sound or self.read in ("image", "npy", "binary")) and self.metric in REGION_METRICS

    @property
    def _quantity(self) -> Quantity:
        if self.has_limits:
            return "share of the limits"
        is_open = any(each.compare or (each.metric == "max" and self.bound > 1) for each in self.measure)
        return "command" if is_open else super()._quantity
