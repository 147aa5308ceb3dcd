"""What a finalist must pass beside its error: the sanitizers, the project's tests and Valgrind."""

import pytest
from support import best_of, looppunch, looppunch_json, write

import looppunch as api

# Skipping at line 9 misses the one loud sample, so `peak` comes out a little low. AFTER then goes wrong.
PEAK = """\
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
BEFORE
int main(int argc, char **argv) {
    double peak = 0, loud = argc > 1 ? atof(argv[1]) : 1.05, sum = 0;
    int seen = 0;
    for (int i = 0; i < 9000; i++) {
        double v = (i == 4321 ? loud : 1) + 1e-6 * sin(i);
        if (v > peak) peak = v;
    }
    for (int i = 0; i < 7000; i++) sum += 2 + sin(i * 1e-5), seen++;
    AFTER
    return printf("%f %f\\n", peak, sum / seen) < 0;
}
"""
CONFIG = 'build = "cc -O2 -pthread main.c -o main -lm"\nmeasure.clock = "instructions"\n'
INDEX = "(int)(loud / peak * 63)"
OVERRUN = "volatile int bins[64], beyond[64];", f"bins[{INDEX}]++;"
RACE = (
    "static long total; static void *add(void *unused) { total++; return unused; }",
    "pthread_t other; pthread_create(&other, 0, add, 0); if (peak < loud - 0.01) add(0); pthread_join(other, 0);",
)


def project(root, before="", after="", config='run = "./main"\n', files=()):
    source = PEAK.replace("BEFORE", before).replace("AFTER", after)
    return write(root, {"main.c": source, "looppunch.toml": CONFIG + config, **dict(files)})


def checked(root, *parts, **options):
    return api.check(loops=["main.c:9=0.5"], root=project(root, *parts, **options))


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        (*OVERRUN, "global-buffer-overflow at main.c:14"),
        ("", f"volatile char bins[64]; bins[{INDEX}] = 1;", "stack-buffer-overflow at main.c:14"),
        ("", "volatile int gain = 2.1e9 / peak / 1000; gain *= (int)(loud * 1000);", "signed integer overflow"),
        ("", "volatile short level = loud / peak * 32000; (void)level;", "outside the range"),
        (*RACE, "a data race at main.c:5"),
    ],
    ids=["static array", "stack array", "signed overflow", "conversion", "race"],
)
def test_an_error_that_valgrind_cannot_see_is_found(tmp_path, before, after, said):
    found = checked(tmp_path, before, after)
    assert (found.verdict, found.holds) == ("memory-error", False)
    assert said in found.reason


def test_undefined_behaviour_is_found_where_a_script_discards_stderr(tmp_path):
    after = "volatile int bits = 1 << (int)(loud / peak * 30.9); (void)bits;"
    assert "shift" in checked(tmp_path, "", after, config="run = \"sh -c './main 2>/dev/null'\"\n").reason


def test_what_the_original_has_too_does_not_count(tmp_path):
    after = "volatile int big = 2147483647; big += argc; " + RACE[1].replace("peak < loud - 0.01", "argc")
    found = checked(tmp_path, RACE[0], after)
    assert (found.verdict, found.gates) == ("ok", ["sanitizers", "threads", "valgrind"])


@pytest.mark.parametrize("twins", [[f".pc/{n}/src/main.c" for n in range(9)], ["main.c"], ["lib/main.c", "z/main.c"]])
@pytest.mark.parametrize(("new", "verdict"), [("", "ok"), ("\nbig = loud / peak * 2.1e9;", "memory-error")])
def test_other_files_of_the_same_name_do_not_make_an_old_error_new(tmp_path, twins, new, verdict):
    source = PEAK.replace("BEFORE", "").replace("AFTER", f"volatile int big = 2147483647; big += argc;{new}")
    config = CONFIG.replace("cc -O2", "cd src && cc -O2") + 'run = "src/main"\n'
    write(tmp_path, {"looppunch.toml": config, "src/main.c": source, **dict.fromkeys(twins, source)})
    found = api.check(loops=["src/main.c:9=0.5"], root=tmp_path)
    assert found.verdict == verdict
    assert ("main.c:15" in found.reason) == bool(new)


@pytest.mark.parametrize(
    ("cells", "use"),
    [
        ("int *volatile cells = malloc(24000);", "sum += argv[0][cells[5000]] * 1e-9;"),
        ("double *volatile cells = malloc(48000);", "sum += cells[5000];"),
        ("char *volatile cells = realloc(malloc(1), 1 << 20);", "if (cells[5000]) seen++;"),
    ],
    ids=["index", "value", "flag"],
)
def test_an_unset_block_that_only_a_costly_test_input_reads_is_seen(tmp_path, cells, use):
    slow = "for (volatile int k = 0; k < 9000000; k++);"
    after = f"{cells} if (peak > 1.03) cells[5000] = 0; if (argc > 2) {{ {slow} {use} }} free(cells);"
    train = ", ".join(f'{{ args = "1.0{digit}" }}' for digit in range(4, 9))
    inputs = f'train = [{train}], test = [{{ args = "1.05 x" }}]'
    found = checked(tmp_path, "", after, config=f'run = "./main {{input}}"\ninputs = {{ {inputs} }}\n')
    assert found.verdict == "memory-error"
    assert "uninitialised" in found.reason and "1.05 x" in found.reason


def test_unset_memory_in_a_large_stack_frame_is_seen(tmp_path):
    after = "volatile double cells[400000]; if (peak > 1.04) cells[77] = 1; if (cells[77] > 1e300) seen++;"
    assert "uninitialised" in checked(tmp_path, "", after).reason


def test_code_that_valgrind_does_not_run_is_said_to_be_left_to_the_sanitizers(tmp_path):
    source = PEAK.replace("BEFORE", "#include <valgrind/valgrind.h>").replace("AFTER", "")
    source = source.replace("int seen = 0;", "int seen = 0; if (!RUNNING_ON_VALGRIND)")
    write(tmp_path, {"main.c": source, "looppunch.toml": CONFIG.partition("measure")[0] + 'run = "./main"\n'})
    found = api.check(loops=["main.c:9=0.5"], root=tmp_path)
    assert (found.holds, found.checker) == (True, "sanitizers")
    assert any("went unchecked for main.c:9" in each for each in found.warnings)


@pytest.mark.slow
def test_the_search_goes_on_without_an_edit_that_overruns_on_a_test_input_alone(tmp_path):
    config = 'run = "./main {input}"\ninputs.train = { args = "0.9" }\ninputs.test = { args = "1.05" }\n'
    result = looppunch_json(project(tmp_path, *OVERRUN, config=config + 'loops.ban = "+reuse"'), "tune")
    assert any(each["verdict"] == "memory-error" and each["reason"].endswith("on 1.05") for each in result["variants"])
    assert [edit.partition("=")[0] for edit in best_of(result)["perforations"]] == ["main.c:13"]
    failed = next(each["id"] for each in result["variants"] if each["verdict"] == "memory-error")
    assert "-fsanitize=address" in looppunch(tmp_path, "show", failed).stdout


MAKEFILE = "main: main.c\n\tcc -O2 main.c -o main -lm\ncheck: main\n\t./main | grep -q '^PEAK'\n"
WITH_TESTS = 'build = "make"\nrun = "./main"\ntests = "make check"\nmeasure.clock = "instructions"\n'


@pytest.mark.parametrize("search", ["auto", "greedy"])
def test_a_winner_passes_the_projects_tests(tmp_path, search):
    project(tmp_path, files={"Makefile": MAKEFILE.replace("PEAK", "1.0[45]"), "looppunch.toml": WITH_TESTS})
    write(tmp_path, {"looppunch.toml": WITH_TESTS + 'loops.ban = ["random", "drop-first", "drop-last", "scale"]\n'})
    result = looppunch_json(tmp_path, "tune", "--search", search)
    assert "failed-tests" in {each["verdict"] for each in result["variants"]}
    assert best_of(result)["gates"] == ["sanitizers", "tests", "valgrind"]
    assert looppunch_json(tmp_path, "check", "best")["holds"]


def test_tests_that_the_original_fails_are_an_error_of_the_original(tmp_path):
    project(tmp_path, files={"Makefile": MAKEFILE.replace("PEAK", "7"), "looppunch.toml": WITH_TESTS})
    assert "the original does not pass its tests" in looppunch(tmp_path, "tune", status=3).stderr
    checks = {each["check"]: each["state"] for each in looppunch_json(tmp_path, "doctor", status=3)["checks"]}
    assert (checks["tests"], checks["memory"]) == ("failed", "ok")


@pytest.mark.parametrize(("peak", "line"), [("1.0", 'tests = "make check"'), ("7", '# tests = "make check"')])
def test_init_proposes_the_tests_and_sets_them_if_they_pass(tmp_path, peak, line):
    (project(tmp_path, files={"Makefile": MAKEFILE.replace("PEAK", peak)}) / "looppunch.toml").unlink()
    looppunch(tmp_path, "init")
    assert f"\n{line}" in (tmp_path / "looppunch.toml").read_text()


CHECKING = """\
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
static double mean(int i) {
    double sum = 0, seen = 0;
    for (int k = 0; k < 9; k++) sum += 2 + sin(i * 1e-5), seen++;
    return sum / seen;
}
static void batch(void) { printf("%f", mean(3)); }
int main(int argc, char **argv) {
    double sum = 0, seen = 0;
    for (int i = 0; i < 3000; i++) {
        if (i == atoi(argv[argc - 1]) - 1) {
            fputs("corrupt\\n", stderr);
            exit(1);
        }
        sum += mean(i), seen++;
    }
    if (argc > 5) batch();
    return printf("%f\\n", sum / seen) < 0;
}
"""


def test_a_loop_that_checks_its_data_is_left_alone_and_callers_that_never_ran_are_named(tmp_path):
    write(tmp_path, {"main.c": CHECKING, "looppunch.toml": CONFIG + 'run = "./main"\n'})
    result = looppunch_json(tmp_path, "tune")
    outcomes = {each["loop"]: each["outcome"] for each in result["candidates"]}
    assert outcomes["main.c:12"].startswith("left alone: skipping would pass over a check of the data")
    assert not any("main.c:12=" in edit for each in result["variants"] for edit in each["perforations"])
    assert result["unrun_callers"] == {best_of(result)["perforations"][0]: ["batch"]}
