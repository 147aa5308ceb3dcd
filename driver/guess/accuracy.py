"""What `init` proposes under [accuracy], from one run's output, and what `doctor` says of a table."""

import json
import re
import textwrap
from contextlib import suppress
from dataclasses import dataclass, field
from glob import escape
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from looppunch.driver.base.files import head
from looppunch.driver.base.words import first_few
from looppunch.driver.model.accuracy import PERCEPTUAL, Accuracy, Measure, Read
from looppunch.driver.quality.baseline import Baseline
from looppunch.driver.quality.judge import Judge
from looppunch.driver.quality.output import BadOutput, Output, named
from looppunch.driver.quality.perceptual import PACKAGES
from looppunch.driver.quality.readers import read_file, reader_for
from looppunch.driver.quality.unmeasured import LOGS
from looppunch.driver.quality.variation import toml_list

Table = dict[str, Any]

MORE_BYTES = 0.03
COMPRESSED = 0.9  # the most that a codec's output takes of its samples' bytes
ALIKE = 0.3  # the largest NRMSE of a codec's output against its input
INSTALL = "pip install 'looppunch[media]'"
_LOSSY_PICTURE = re.compile(  # JPEG, JPEG 2000, AVIF, lossy WebP, DDS, and the palettes of GIF and PNG
    rb"\xff[\xd8\x4f]|....(jP  |ftyp)|RIFF....WEBPVP8[ X]|DDS |GIF8|\x89PNG.{21}\x03", re.DOTALL
)

# For each metric, a bound against the original and a loss against the input, each with where it comes from.
LIMITS: dict[str, tuple[float, str, float, str]] = {
    "ssimulacra2": (
        90,
        "SSIMULACRA 2's authors call 90 visually lossless, and 80 unnoticed side by side.",
        2,
        "SSIMULACRA 2's authors put their grades of quality 10 to 20 points apart; 2 is a small part of one.",
    ),
    "zimtohrli": (
        0.001,
        "Zimtohrli maps a distance of 0.001 to a mean opinion score of 4.8, where 5 is no audible difference.",
        0.0005,
        "By Zimtohrli's own mapping, 0.0005 more distance is about 0.1 on the five-point opinion scale.",
    ),
    "vmaf": (
        95,
        "By Netflix's rule of thumb, viewers notice a difference of 6 points of VMAF; 95 is within that of 100.",
        1,
        "By Netflix's rule of thumb, viewers notice a difference of 6 points of VMAF; 1 is a sixth of that.",
    ),
    "psnr": (
        45,
        "By a common rule of thumb, a difference above 45 dB of PSNR goes unnoticed.",
        0.2,
        "0.2 dB of PSNR is 2% more RMS error than the original's own.",
    ),
}


@dataclass(frozen=True)
class Proposal:
    """`left` is what the user must still settle; `notes` are worth knowing."""

    table: Table
    left: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def propose(output: Output, has_bound: bool = False) -> Proposal:
    """Choose the reader, the metric and the bound. A bound that the user gave alone is a ratio."""
    name, path, start, notes = output.names[0], output.files[0], head(output.files[0]), list[str]()
    table: Table = {}
    if read := reader_for(path):
        table = {"read": read, "metric": "nrmse"}
        if read != "npy" and not has_bound:
            with suppress(BadOutput):
                table, notes = _for_media(output, read)
    elif b"\0" in start or start.decode(errors="replace").count("\ufffd") > len(start) / 10:
        ask = 'set dtype = "float32" or the like for a raw array, read = "size", or a `command` that scores it'
        return Proposal({}, [f"accuracy: {name} is damaged, or in no format that is known; {ask}."])
    elif path.name.endswith((".json", ".jsonl")) or (re.match(rb"\s*[\[{]", start) and _is_json(path)):
        table = {"read": "json"}
    elif path.name.endswith((".csv", ".tsv")):
        table = {"read": "csv"}
    judge, left = Judge(Accuracy.model_validate(table), lambda _: (0, "", "")), []
    try:
        with named(name):
            read_file(path, judge.settings.measures[0], strict=True)
    except BadOutput as error:
        left = [f"accuracy: {error}."]
    if "stdout" not in output.names and re.search(rb"\d\.\d", head(output.stdout)):
        notes.append(
            'Its stdout counts as a log, whose numbers may change. If they are results, add "stdout" to `output`.'
        )
    return Proposal(table, left, notes + _unread(judge, output))


def _is_json(path: Path) -> bool:
    with suppress(BadOutput):
        return bool(read_file(path, Measure(read="json")))
    return False


def _for_media(output: Output, read: Read) -> tuple[Table, list[str]]:
    plain = Measure(read=read, metric="nrmse")
    reading = read_file(output.files[0], plain)
    if read == "image" and not (reading.is_picture and reading.peak):
        return {"read": read, "metric": "nrmse"}, []
    metric, notes = next(name for name, reads in PERCEPTUAL.items() if reads == read), []
    try:
        Baseline(reading, Measure.model_validate({"metric": metric}))
    except BadOutput:  # too small, or the package is missing
        notes = (
            [] if find_spec(PACKAGES[metric]) else [f'For metric = "{metric}", which judges as people do: {INSTALL}']
        )
        metric = "psnr"
    bound, why_bound, loss, why_loss = LIMITS[metric]
    stored = reading.values.size * (2 if read == "audio" or (reading.peak or 0) > 255 else 1)
    likeness = None
    if output.input and output.files[0].stat().st_size < COMPRESSED * stored:
        with suppress(BadOutput, OSError):
            source = read_file(output.input, plain)
            is_resampled = metric == "zimtohrli" and source.description != reading.description
            seconds = abs(len(source.values) / source.rate - len(reading.values) / reading.rate) if is_resampled else 1
            likeness = ALIKE / 2 if seconds < 0.2 else Baseline(source, plain).errors(reading)[0]
    if likeness is None or likeness >= ALIKE or (likeness and not _is_lossy(output.files[0], read)):
        return {"read": read, "metric": metric, "bound": bound}, [why_bound, *notes]
    size = {"read": "size", "better": "lower", "bound": MORE_BYTES}
    if likeness == 0:
        said = f"It compresses without loss, so no sample may change, and the file may grow by {MORE_BYTES:.0%}."
        return {"measure": [{"read": read, "metric": "max", "bound": 1e-12}, size]}, [said]
    said = f"It is an encoder, so it is judged against its input, and the file may grow by {MORE_BYTES:.0%}."
    notes.append(f"If it is meant to change its input, put bound = {bound} in place of `against` and `loss`.")
    quality = {"read": read, "metric": metric, "against": "input", "loss": loss}
    return {"measure": [quality, size]}, [f"{said} {why_loss}", *notes]


def _is_lossy(path: Path, read: Read) -> bool:
    """Return whether the format explains a difference from the input. If not, the difference is the program's work."""
    if read == "audio":
        import soundfile

        with suppress(soundfile.LibsndfileError):
            return not soundfile.info(path).subtype.startswith(("PCM", "FLOAT", "DOUBLE", "ALAC"))
    return read != "image" or bool(_LOSSY_PICTURE.match(head(path)))


def _unread(judge: Judge, output: Output) -> list[str]:
    if not (names := [name for name in judge.unread(output) if name not in LOGS]):
        return []
    shown = first_few(names, 8)
    return [
        f"The run also writes {shown}, which no measure reads, so a variant must not change that. Measure it through "
        f"`output`, or excuse it under [accuracy] with may_change = {toml_list(list(map(escape, names[:8])))}."
    ]


def describe(judge: Judge, output: Output) -> tuple[str, list[str]]:
    """Return what is read of the original's output and its limits, and warnings. Raise BadOutput if it is unfit."""
    accuracy, reads, scores = judge.settings, judge.validate(output), iter(judge.own_scores(output))
    limits = []
    for each in accuracy.measures:
        limit = f" within {each.describe(each.limit)}" if accuracy.has_limits and each.limit else ""
        own = f" against the input (the original has {next(scores)})" if each.against == "input" else ""
        limits.append(f"{each.title}{limit}{own}")
    is_whole = accuracy.has_limits and accuracy.bound == 1
    bound = [] if is_whole else [f"bound {accuracy.describe(accuracy.to_error(accuracy.bound))}"]
    return f"{reads}; {', '.join(limits + bound)}", _unread(judge, output)


def render(table: Table, notes: list[str]) -> str:
    """Return the [accuracy] section of a starter config, with its comments."""
    accuracy = Accuracy.model_validate(table)
    comments = [textwrap.fill("".join(filter(str.isprintable, note)), 100) for note in notes]
    lines = ["[accuracy]", *(textwrap.indent(each, "# ") for each in comments)]
    own = {key: value for key, value in table.items() if key != "measure"}
    if not accuracy.measure:
        worst = "The lowest figure" if accuracy.unit in ("dB", "similarity") else "The largest error"
        lines += [
            "# numbers (every number in a text), csv, json, image, audio, video, npy, binary or size",
            "# " * ("read" not in own) + f"read = {json.dumps(accuracy.read)}",
            "# distortion (the mean relative change), nrmse, max, top-k, psnr, ssim, ssimulacra2, zimtohrli, vmaf",
            "# " * ("metric" not in own) + f"metric = {json.dumps(accuracy.metric)}",
            f"# {worst} that you accept on any input{': 0.1 is 10%' * (accuracy.unit == 'ratio')}.",
            f"bound = {accuracy.bound:g}",
        ]
        own = {key: value for key, value in own.items() if key not in ("read", "metric", "bound")}
    lines += _keys(own)
    if not accuracy.measure and accuracy.read in ("numbers", "csv"):
        lines += [
            "# Measure only the result: leave out times, and numbers that never change. Words must stay as they are.",
            "# ignore = '^elapsed'",
            '# better = "lower"                        # for a size or a cost, where a fall is no error',
            '# command = "./score {input} {output}"    # instead of `read`: prints the figures to compare',
        ]
    lines.append('# check = "./is-valid {input} {output}"   # fails for an output that you would never accept')
    for each in table.get("measure", ()):
        lines += ["", "[[accuracy.measure]]", *_keys(each)]
    return "\n".join(lines) + "\n"


def _keys(table: Table) -> list[str]:
    return [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in table.items()]
