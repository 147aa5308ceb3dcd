"""What version 0.1.0 offered is still offered. interface.json holds what these functions returned for it.

Anything may be added. Only the public API and the command line are used.
"""

import dataclasses
import inspect
import json
import re
import shutil

import pytest
from released import RELEASE, released_project
from support import looppunch as command
from support import looppunch_json, small_project, write

import looppunch

COMMANDS = ("init", "doctor", "loops", "profile", "tune", "diff", "generate", "build", "show", "report", "check")
KEYED_BY_DATA = ("errors", "samples", "runs", "phases", "config")
SPECS = [
    *(f"4={each}" for each in ("0.5", "0.25", "once", "drop-last:0.5", "drop-first:0.5", "random:0.5", "0.5+scale")),
    *("8=0.5+fill", "8=0.5+fill-nearest", "11=0.5+reuse", "17=cap:5", "17=0.5"),
]


def pinned(section):
    return json.loads((RELEASE / "interface.json").read_text())[section]


def assert_nothing_is_gone(section, now):
    gone = {name: sorted(set(old) - set(now.get(name, ()))) for name, old in pinned(section).items()}
    assert {name: items for name, items in gone.items() if items} == {}


def functions():
    """Each parameter with its kind and default, and its position where it can be given by position."""
    methods = {f"Progress.{name}": getattr(looppunch.Progress, name) for name in ("stage", "advance", "say")}
    return {
        name: [
            f"{'keyword' if each.kind == each.KEYWORD_ONLY else position} {each.replace(annotation=each.empty)}"
            for position, each in enumerate(inspect.signature(function).parameters.values())
        ]
        for name, function in ({name: getattr(looppunch, name) for name in COMMANDS} | methods).items()
    }


def test_functions_keep_their_parameters_and_need_no_new_one():
    now = functions()
    assert_nothing_is_gone("functions", now)
    assert [
        each for name, old in pinned("functions").items() for each in {*now[name]} - {*old} if "=" not in each
    ] == []


def classes():
    """The fields, methods and public bases of each exported class, and each error's status."""
    exported = {name: kind for name in looppunch.__all__ if inspect.isclass(kind := getattr(looppunch, name))}
    found = {}
    for name, kind in exported.items():
        is_dataclass = dataclasses.is_dataclass(kind)
        fields = [each.name for each in dataclasses.fields(kind)] if is_dataclass else getattr(kind, "model_fields", ())
        ours = [base for base in kind.__mro__ if base.__module__.startswith("looppunch")]
        members = [each for base in ours for each in vars(base) if not each.startswith(("_", "model_"))]
        bases = [f"is a {other}" for other, base in exported.items() if issubclass(kind, base)]
        status = [f"status {kind.status}"] if issubclass(kind, Exception) else []
        found[name] = sorted({*fields, *members, *bases, *status})
    return found


def test_classes_keep_their_fields_and_methods():
    assert_nothing_is_gone("classes", classes())


def flags(root):
    """The flags and the choices that each command's help lists."""
    found = {}
    for name in ("", *COMMANDS):
        options = command(root, *name.split(), "--help").stdout.partition("Options:")[2]
        listed = " ".join(re.findall(r"^  (-\S+(?: \S+)*)", options, re.MULTILINE))
        found[name] = re.findall(r"(?<!\S)--?[\w-]+|(?<=\|)\w+|\w+(?=\|)", listed)
    return found


def test_commands_keep_their_flags(tmp_path):
    assert_nothing_is_gone("flags", flags(tmp_path))


def field_paths(value, prefix=""):
    if isinstance(value, list):
        for each in value:
            yield from field_paths(each, prefix)
    elif isinstance(value, dict):
        for key, each in value.items():
            yield prefix + key
            if key not in KEYED_BY_DATA:
                yield from field_paths(each, f"{prefix}{key}.")


def json_fields(root):
    released_project(root)
    lines = [
        *("report", "report -o ../report.csv", "show best", "show main.c:8", "loops", "diff best", "doctor", "profile"),
        *("generate best -o ../fast", "build best", "check best --save ../saved.json", "tune --paper --max-loops 1"),
        "init --force",
    ]
    found = {line: looppunch_json(root, *line.split()) for line in lines}
    found["an error"] = looppunch_json(root, "show", "nothing", status=2)
    found["a saved variant"] = json.loads((root.parent / "saved.json").read_text())
    return {name: sorted(set(field_paths(data))) for name, data in found.items()}


@pytest.mark.slow
def test_json_keeps_its_fields(tmp_path):
    assert_nothing_is_gone("json", json_fields(tmp_path / "project"))


def emitted_names(root):
    shutil.copy(RELEASE / "shapes.c", root)
    patches = {spec: looppunch.diff(loops=[f"shapes.c:{spec}"], root=root).decode() for spec in SPECS}
    found = {
        spec: sorted(set(re.findall(r"\bLOOPPUNCH_(?:OFF|SEED|\w+_SHAPES_\d+)\b", patch)))
        for spec, patch in patches.items()
    }
    tree = looppunch.generate(loops=["shapes.c:4=0.5"], switchable=True, output="levels", root=root).folder
    text = "".join(path.read_text() for path in tree.glob("*.[ch]"))
    return found | {
        "switchable": sorted(set(re.findall(r"\b(?:LOOPPUNCH_(?:LEVEL|OFF)|looppunch_(?:set_)?level)\b", text)))
    }


def test_edits_keep_their_macro_names(tmp_path):
    assert_nothing_is_gone("macros", emitted_names(tmp_path))


EVERY_KEY = """\
build = "false"
run = "./main {input} {output} {output1} {outdir}"
output = ["out"]
stdin = "a.txt"
env = { NAME = "value" }
inputs = { train = ["a.txt", { args = "1 2" }], test = "b.txt" }
loops = { include = "*.c", exclude = ["main.c:12"], min_share = 0.1, max_candidates = 3 }
limits = { time = "30s", memory = "2GB", output = "100MB" }
tree = { ignore = ["*.log"] }
[measure]
clock = "instructions"
min_gain = 0.05
max_pairs = 20
memcheck = "all"
checker = "sanitizers"
allow_varying_output = true
[accuracy]
bound = "5%"
worst = 0.2
check = "./legal {input} {output}"
measure = [
    { read = "numbers", pattern = "a", ignore = "b", ignore_numbers = 1, decimal = ",", thousands = "." },
    { read = "csv", columns = ["a", -1], delimiter = ";", metric = "distortion", weights = [1, 2], weight = 2 },
    { read = "json", path = "$.a", metric = "top-k", k = 3, better = "higher", file = "out" },
    { read = "binary", dtype = "float32", offset = 4, byte_order = "big", metric = "mismatch", tolerance = 0.1 },
    { read = "image", metric = "psnr", peak = 100, against = "input" },
    { read = "npy", metric = "ssim" },
    { read = "wav", metric = "nrmse" },
    { read = "size", metric = "max" },
    { read = "command", command = "./score {output}", metric = "max-relative" },
    { compare = "./compare {reference} {output}" },
]
"""


@pytest.mark.parametrize(
    "measure",
    [
        {},
        {"clock": "auto", "memcheck": "lazy", "checker": "auto"},
        {"clock": "cpu", "checker": "valgrind"},
        {"clock": "wall"},
    ],
)
def test_a_config_with_every_key_gets_as_far_as_the_build(tmp_path, measure):
    with pytest.raises(looppunch.OriginalError, match="false"):
        looppunch.profile(root=small_project(tmp_path, config=EVERY_KEY), config={"measure": measure})


def test_exit_statuses_keep_their_meaning(tmp_path):
    """0 is in every other test, and 130 in those of interruptions."""
    root = released_project(tmp_path)
    command(root, "check", "--loop", "main.c:12=0.5", status=1)
    command(root, "diff", "--loop", "main.c:1=0.5", status=2)
    for build, status in (("false", 3), ("no-such-builder", 4)):
        command(write(root, {"looppunch.toml": f'build = "{build}"\nrun = "./main"'}), "tune", status=status)
