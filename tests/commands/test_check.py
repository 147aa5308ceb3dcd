"""`check` on saved variants, and through it the ways in which a config can feed and judge a program."""

import json
import shutil

import pytest
from rewriter.workbench import Workbench
from support import COUNTED_CONFIG, MEAN_AND_SUM, looppunch, looppunch_json, small_project, write

import looppunch as api
from looppunch.driver.storage.variants import save
from looppunch.rewriter.transforms.spec import parse_spec

# Prints how many of 1 to n are odd, plus n. A stride of 2 sees only odd ones, so it is exact; for `once` the error is
# known in closed form.
ODDS = """\
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    int n = 0, odd = 0;
    READ;
    for (int i = 1; i <= n; i++) odd += i % 2;
    WRITE;
    return 0;
}
"""
ONCE = ["main.c:6=once"]
BUILD = 'build = "cc -O1 main.c -o main"\n'


def odds(root, config, read="n = atoi(argv[1])", result='printf("%d\\n", n + odd)'):
    source = ODDS.replace("READ", read).replace("WRITE", result)
    return write(root, {"main.c": source, "looppunch.toml": BUILD + config, "ten.txt": "10\n", "two.txt": "2\n"})


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    root = small_project(tmp_path_factory.mktemp("saved"))
    data = looppunch_json(root, "check", "--loop", "main.c:8=0.75", "--bound", "0.1%", "--save", "fast.json")
    assert (data["holds"], data["verdict"], data["checker"]) == (True, "ok", "valgrind")
    assert 1.5 < data["speedup_low"] <= data["speedup"] < 4
    return (root / "fast.json").read_text()


def test_a_saved_variant_follows_its_loop_through_edits_elsewhere(tmp_path, saved):
    source = "/* new */\n\n" + MEAN_AND_SUM.replace("i < 6000", "i < 600")
    root = write(small_project(tmp_path, source), {"fast.json": "\ufeff" + saved.replace("\n", "\r\n")})
    printed = looppunch(root, "check", "fast.json").stdout
    assert "main.c:10=stride:0.75" in printed
    assert "bound of 0.1%" in printed
    assert "config's bound is 10.0%, and this check used 0.1%" in " ".join(printed.split())
    assert api.diff("fast.json", root=root) == api.diff(loops=["main.c:10=0.75"], root=root)


def test_a_saved_variant_says_when_its_loop_is_gone(tmp_path, saved):
    root = write(small_project(tmp_path, MEAN_AND_SUM.replace("30000", "20000")), {"fast.json": saved})
    with pytest.raises(api.UsageError, match=r"main\.c:8 in main, and that loop is gone"):
        api.check("fast.json", root=root)


def test_a_bound_for_another_metric_is_not_reused(tmp_path, saved):
    root = small_project(tmp_path, config=COUNTED_CONFIG + '[accuracy]\nmetric = "max"\nbound = 3\n')
    with pytest.raises(api.UsageError, match="has a bound for distortion"):
        api.check("fast.json", root=write(root, {"fast.json": saved}))


@pytest.mark.parametrize(
    ("text", "said"),
    [("{", "not JSON"), ("[]", "no saved variant"), ('{"schema": 2}', "schema 2"), (None, "cannot be read")],
)
def test_a_file_that_is_no_saved_variant_is_refused(tmp_path, text, said):
    write(small_project(tmp_path), {"v.json": text} if text else {})
    with pytest.raises(api.UsageError, match=said):
        api.check("v.json", root=tmp_path)


def test_saving_never_replaces_another_kind_of_file(tmp_path):
    with pytest.raises(api.UsageError, match="Name another file"):
        api.check(loops=["main.c:8=0.5"], save="main.c", root=small_project(tmp_path))


def test_given_inputs_replace_the_configs_and_a_missed_bound_exits_with_1(tmp_path):
    config = 'run = "./main"\nstdin = "{input}"\n[inputs]\ntrain = "absent.txt"\n'
    root = odds(tmp_path, config, read='if (scanf("%d", &n) != 1) return 1')
    done = looppunch(
        root, "check", "--loop", *ONCE, "--input", "ten.txt", "two.txt", "--save", "v.json", "--json", status=1
    )
    data = json.loads(done.stdout)
    assert (data["holds"], data["verdict"]) == (False, "too-inaccurate")
    assert data["errors"] == pytest.approx({"ten.txt": 4 / 15, "two.txt": 0})
    assert not (root / "v.json").exists()


def test_worst_fails_one_input_whose_mean_would_pass(tmp_path):
    inputs = '[inputs]\ntrain = [{ args = "10" }, { args = "2" }]\n'
    root = odds(tmp_path, f'run = "./main {{input}}"\n{inputs}[accuracy]\nbound = 0.2\nover = "mean"\nworst = 0.25\n')
    reason = api.check(loops=ONCE, root=root).reason
    assert reason == "its error on 10 is 26.7%, past the limit of 25.0% that `worst` sets"


def test_good_training_inputs_do_not_hide_a_bad_test_input(tmp_path):
    inputs = '[inputs]\ntrain = [{ args = "1" }, { args = "2" }]\ntest = { args = "10" }\n'
    checked = api.check(loops=ONCE, root=odds(tmp_path, f'run = "./main {{input}}"\n{inputs}'))
    assert (checked.holds, checked.error) == (False, pytest.approx(4 / 15))


def test_variables_reach_the_program_and_several_outputs_weigh_the_same(tmp_path):
    config = 'run = "./main {output2}"\noutput = ["fixed.txt", "named.txt"]\n[env]\nN = 10\n'
    result = 'fprintf(fopen("fixed.txt", "w"), "%d", n); fprintf(fopen(argv[1], "w"), "%d", odd)'
    root = odds(tmp_path, config, 'n = atoi(getenv("N"))', result)
    assert api.check(loops=ONCE, root=root).error == pytest.approx((0 + 4 / 5) / 2)


def test_varying_output_stops_unless_it_is_allowed(tmp_path):
    result = 'int getpid(void); printf("%f\\n", odd + getpid() % 100 * 1e-4)'
    odds(tmp_path, 'run = "./main 10"\n', result=result)
    with pytest.raises(api.UsageError, match="allow_varying_output"):
        api.check(loops=ONCE, root=tmp_path)
    odds(tmp_path, 'run = "./main 10"\n[measure]\nallow_varying_output = true\n', result=result)
    assert "Two runs of the original differ" in api.check(loops=ONCE, root=tmp_path).warnings[0]


def test_without_valgrind_the_sanitizer_finds_a_leak(tmp_path, monkeypatch):
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name, **rest: None if "valgrind" in name else which(name, **rest))
    source = """#include <stdio.h>
#include <stdlib.h>
static void *volatile held[40];
int main(void) {
    for (int i = 0; i < 40; i++) held[i] = malloc(9);
    for (int i = 0; i < 40; i++) free(held[i]);
    for (int i = 0; i < 40; i++) held[i] = 0;
    return puts("1") < 0;
}
"""
    root = write(tmp_path, {"main.c": source, "looppunch.toml": BUILD + 'run = "./main"\n'})
    checked = api.check(loops=["main.c:6=0.5"], root=root)
    assert (checked.holds, checked.verdict, checked.checker) == (False, "memory-error", "sanitizers")
    assert any("install valgrind" in each for each in checked.warnings)


@pytest.mark.slow
def test_several_bounds_each_get_a_result(tmp_path):
    root = small_project(tmp_path, config=COUNTED_CONFIG.replace('test = ["b.txt"]', '[loops]\ninclude = "main.c:8"'))
    result = looppunch_json(root, "tune", "--paper", "--bound", "1e-12", "--bound", "5%")
    assert [(each["bound"], bool(each["best"])) for each in (result, *result["also"])] == [(1e-12, False), (0.05, True)]


STEP = "    for (int i = 0; i < 500; i++) x = 0.9 * x + i;\n"
TWINS = "double f(double x) {\n%s    x /= 2;\n%s    return x;\n}\n"


@pytest.mark.parametrize(
    ("then", "now", "is_found"),
    [
        (TWINS % (STEP, STEP), "/* new */\n" + TWINS % (STEP, STEP) + "int g;\n", True),
        (TWINS % (STEP, ""), "\n\n" + TWINS % (STEP, STEP.replace("500", "400")), True),
        (TWINS % (STEP, STEP), TWINS % (STEP.replace("500", "400"), STEP), False),
        (TWINS % (STEP, STEP), TWINS % ("", STEP), False),
        (TWINS % (STEP, STEP), TWINS % ("", STEP + STEP), False),
        (TWINS % (STEP, ""), TWINS % (STEP + "    x *= 3;\n" + STEP, ""), False),
    ],
    ids=["twins moved", "moved", "changed", "deleted", "replaced", "copied"],
)
def test_a_saved_edit_that_fits_two_loops_is_refused(tmp_path, then, now, is_found):
    saved = save(Workbench(tmp_path / "then", then).catalog, [parse_spec("main.c:2=0.5")])
    catalog = Workbench(tmp_path / "now", now).catalog
    if is_found:
        assert [each.target for each in saved.locate(catalog)] == [next(iter(catalog.loops))]
    else:
        with pytest.raises(api.UsageError, match=r"could now be|had a twin"):
            saved.locate(catalog)


def test_an_edit_that_an_earlier_release_saved_does_not_move_to_a_twin(tmp_path):
    saved = save(Workbench(tmp_path / "then", TWINS % (STEP, STEP)).catalog, [parse_spec("main.c:2=0.5")])
    saved.loops[0].twins = None
    with pytest.raises(api.UsageError, match=r"could now be main\.c:4 or main\.c:2"):
        saved.locate(Workbench(tmp_path / "now", TWINS % (STEP.replace("500", "400"), STEP)).catalog)
