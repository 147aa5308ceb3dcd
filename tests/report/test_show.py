"""`show` explains variants and loops."""

import re
import subprocess

import pytest
from report.results import BEST, FIRST, HOSTILE, LEAKY, OVER, RISKY, keep, put, result, variant
from support import looppunch, looppunch_json, small_project, write

from looppunch import UsageError, report, show
from looppunch.driver.report.text import shell_word
from looppunch.driver.report.trials import trials_by_loop
from looppunch.driver.storage.variants import SavedLoop, SavedVariant


@pytest.fixture
def root(tmp_path):
    return keep(tmp_path, result())


def test_the_best_comes_with_its_score_its_loops_and_the_order_of_the_search(root):
    text = show("best", root=root).text
    assert re.search(r"training +3.00× \(2.85–3.15\) +5.0% +7.5% +b.txt\ntest +2.90× +6.0%", text)
    assert "1 - 0.05/0.1 = 0.500" in text
    assert re.search(r"1.67× +1.50× +2.0% → 5.0% +a.c:20=drop-last:0.25", text)
    assert re.findall(r"^ +\d +(kept|dropped) +(\w+)", text, re.M) == [
        ("kept", FIRST),
        ("dropped", LEAKY),
        ("kept", BEST),
    ]
    assert "runs 1 iteration in 2; skipped elements are interpolated" in text


def test_an_inputs_speedup_leaves_out_disturbed_pairs_as_the_tune_does(root):
    assert re.search(r"2.5% +2.00× +5 +a.txt", show("best", root=root).text)


def test_a_memory_error_is_reproduced_under_valgrind_on_the_input_that_had_it(root):
    assert show("c000", root=root).facts["commands"][-1] == "MODE='a b' valgrind --leak-check=full ./program a.txt"


def test_a_variant_that_failed_on_the_test_inputs_says_why_it_is_not_the_best(root):
    assert "fails on the test inputs, so it cannot be the best" in show(RISKY, root=root).text


def test_a_variant_is_a_trial_of_the_loop_that_the_search_changed():
    trials = {
        f"{loop}={setting}": [each.id for each in found]
        for loop, settings in trials_by_loop(result()).items()
        for setting, found in settings.items()
    }
    assert trials == {
        "a.c:10=stride:0.5+fill": [FIRST, BEST],
        "a.c:10=stride:0.75+fill": [RISKY],
        "a.c:20=drop-last:0.25": [BEST],
        "a.c:20=once": [OVER],
        "a.c:30=cap:7": [LEAKY],
    }


def test_a_loop_comes_with_its_trials_and_the_log_behind_them(root):
    shown = show("./a.c:30", root=write(root, {"a.c": ""}))
    assert [each["id"] for each in shown.facts["variants"]] == [LEAKY]
    assert "memory-error (cap:7)\n  Invalid read of size 4" in shown.text
    assert show("a.c:30=cap:7", root=root).facts["id"] == LEAKY


def test_a_variant_of_an_earlier_tune_is_marked_as_such(root):
    later = [variant("e0000001", ["a.c:10=once"], "crash")]
    keep(root, result(search="greedy", variants=later, front=[], best=None, steps=[], advice=["Try again."]))
    assert "From an earlier tune" in show(FIRST, root=root).text
    assert not show("e000", root=root).facts["earlier"]
    assert show("best", root=root).facts["earlier"]


def test_best_is_refused_with_the_advice_where_no_tune_has_one(tmp_path):
    keep(tmp_path, result(variants=[], front=[], best=None, steps=[], advice=["Try again."]))
    with pytest.raises(UsageError, match=r"no best variant.* Try again"):
        show("best", root=tmp_path)


def test_a_variant_that_was_only_built_comes_with_its_log(tmp_path):
    saved = SavedVariant(id="f0000001", bound=None, loops=[SavedLoop(spec="a.c:1=once", function="f", anchor="")])
    put(tmp_path, [("variant", saved.id, saved.model_dump_json().encode())])
    write(tmp_path, {"looppunch.out/builds/f0000001/build.log": b"error: caf\xe9"})
    shown = show("f000", root=tmp_path)
    assert shown.facts["verdict"] is None
    assert "error: caf" in shown.text


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a000", "could be"),
        ("ffff", "not `best` or the id"),
        ("a.c:21", "not a candidate.*nearest candidates: a.c:20, a.c:30"),
        ("a.c:x", "not a loop's place"),
        ("a.c:10=once", "no stored tune tried"),
    ],
)
def test_a_name_that_fits_nothing_says_what_would(root, name, message):
    with pytest.raises(UsageError, match=message):
        show(name, root=root)


@pytest.mark.parametrize("word", ["it's a.c:1", HOSTILE])
def test_a_shell_reads_a_printed_name_back_as_it_was(word):
    assert subprocess.check_output(["bash", "-c", f"printf %s {shell_word(word)}"]) == word.encode()


@pytest.mark.slow
def test_after_a_real_tune_the_report_is_its_json_and_the_commands_reproduce_the_error(tmp_path):
    root = small_project(tmp_path)
    tuned = looppunch_json(root, "tune", "--paper")
    assert looppunch_json(root, "report") == tuned
    assert re.search(r"main.c:12 .* too-inaccurate \(stride:0.25\): its error is", report(root=root))

    shown = looppunch_json(root, "show", "best")
    _, generate, *rest = shown["commands"]
    looppunch(root, *generate.split()[1:])
    fast, exact = (
        [float(word) for word in subprocess.check_output(" && ".join(lines), shell=True, cwd=root).split()[1::2]]
        for lines in (rest, rest[1:])
    )
    assert fast != exact
    assert sum(abs(1 - f / e) for f, e in zip(fast, exact, strict=True)) / 2 == pytest.approx(shown["error"])
