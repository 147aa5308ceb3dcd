"""Real perforated programs that misbehave, and inputs with hostile names."""

import json
import re
from pathlib import Path

import pytest
from holding import working_in
from support import MEAN_AND_SUM, fingerprint, small_project, write

import looppunch
from looppunch.driver.build.build_dir import BuildSpec
from looppunch.driver.execute.session import Options, open_session
from looppunch.driver.measure.trial import TrialJob

SOURCE = Path(__file__).with_name("misbehaving.c").read_text()
LOOPS = {
    found[1]: f"main.c:{number}"
    for number, line in enumerate(SOURCE.splitlines(), 1)
    if (found := re.search(r"ran\+\+; /\* (.*) \*/", line))
}
CONFIG = """\
build = "cc -O1 main.c -o main"
run = "./main {input}"
output = "result.txt"
inputs.train = ["a.txt"]
loops.min_share = 0
limits = { time = 1.5, memory = "150MB" }
"""
RIGHT_ANSWER = "1.000000\n1.000000\n"


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    """The user's tree holds the right answer from an earlier run, where the program would write it."""
    files = {"main.c": SOURCE, "looppunch.toml": CONFIG, "a.txt": "1", "result.txt": RIGHT_ANSWER}
    root = write(tmp_path_factory.mktemp("misbehaving"), files)
    before = fingerprint(root)
    return root, before, looppunch.tune(root=root, paper=True, jobs=2)


@pytest.mark.parametrize(
    ("habit", "verdict", "reason"),
    [
        ("spins", "timeout", "time limit"),
        ("ignores SIGTERM", "timeout", "time limit"),
        ("forks", "crash", "limit on (processes|memory)"),
        ("leaves a daemon", "too-inaccurate", ""),
        ("prints without end", "bad-output", "limit on output"),
        ("eats memory", "crash", "limit on memory"),
        ("writes stray files", "bad-output", "is new"),
        ("writes no output", "bad-output", "result.txt"),
        ("writes half its output", "bad-output", "1 number"),
        ("writes NaN", "bad-output", "(?i)nan"),
    ],
)
def test_a_program_that_misbehaves_gets_its_verdict(tuned, habit, verdict, reason):
    (variant,) = (each for each in tuned[2].variants if each.perforations == [f"{LOOPS[habit]}=stride:0.5"])
    assert variant.verdict == verdict
    assert re.search(reason, variant.reason)


def test_misbehaviour_reaches_no_other_variant_nor_the_tree_and_leaves_no_process(tuned):
    root, before, result = tuned
    others = [each.verdict for each in result.variants if not each.perforations[0].endswith("=stride:0.5")]
    assert others == ["too-inaccurate"] * 3 * len(LOOPS)
    assert fingerprint(root) == before
    assert not working_in(root)


def test_a_timeout_is_tried_again_alone_before_it_counts(tmp_path):
    """The variant stalls, as under load, whenever other jobs are allowed to run beside it."""
    root = small_project(tmp_path)
    stall = f'if (system("flock -sn {root}/looppunch.out/work/host.lock true") == 0) system("sleep 600");\n'
    source = "#include <stdlib.h>\n" + MEAN_AND_SUM.replace("    printf(", stall + "printf(")
    with open_session(root, Options({"limits": {"time": 2}})) as session:
        build_spec = BuildSpec((("main.c", session.workspace.blobs.put(source.encode())),))
        tried = session.scheduler.run(TrialJob(build_spec, session.project.train[0]))
        assert (tried.failure, tried.error) == (None, 0)
        assert session.workspace.tally["runs"] == 4  # the original and the variant, and then both again


def test_an_inputs_name_reaches_the_program_as_one_word(tmp_path):
    names = ["a b", "-rf", "$(touch hacked)", "x;touch hacked", 'it\'s "so"', "new\nline", "{output}", "*?", "é\udcff"]
    root = small_project(tmp_path, MEAN_AND_SUM.replace("argc > 1", "argc == 2 && *argv[1] != '-'"))
    write(root, {f"{name}.in": "0.1" for name in names})
    config = {"inputs": {"train": ["*.in"]}, "loops": {"include": ["main.c:12"]}, "measure": {"clock": "cpu"}}
    before = fingerprint(root)
    result = looppunch.tune(root=root, paper=True, config=config)
    assert sorted(json.loads(result.to_json())["train_inputs"]) == sorted(
        f"{name}.in".replace("\udcff", "\\xff") for name in names
    )
    assert {each.verdict for each in result.variants} == {"too-inaccurate"}
    assert fingerprint(root) == before
