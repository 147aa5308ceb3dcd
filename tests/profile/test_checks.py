"""The profile says which loops check their data, and which callers of a loop no input ran."""

import pickle
import re
from dataclasses import asdict
from pathlib import Path

import pytest
from pydantic import TypeAdapter
from support import write

from looppunch.driver.execute.session import Options, open_session
from looppunch.driver.profile.callers import unrun_callers
from looppunch.driver.profile.coverage import GcovProfiler
from looppunch.driver.profile.model import DataCheck, Profile
from looppunch.driver.tune.original import Original

CHECKS = Path(__file__).with_name("checks.c").read_text()
HELPERS = {
    "die.c": "#include <stdio.h>\n#include <stdlib.h>\nvoid die(const char *why) { puts(why); exit(1); }\n",
    "parse.c": "int parse(int value) { if (value < 0) return -1; return 0; }\n",
}
CALLERS = {
    "sum.h": """\
#define SUM(n) for (int i = 0; i < (n); i++) total += i
extern volatile int total;
struct codec { void (*run)(void); };
void kernel(void), outer(void), install(struct codec *), other(void);
static inline void shared(void) { kernel(); }
""",
    "kernel.c": """\
#include "sum.h"
volatile int total;
void kernel(void) {
    for (int i = 0; i < 1000; i++) total += i;
    SUM(1000);
}
void expands(void) { SUM(5); }
static void step(void) { kernel(); }
void outer(void) { step(); }
static void (*const table[])(void) = {kernel};
void by_table(int n) { table[n](); }
void install(struct codec *c) { c->run = kernel; }
void by_header(void) { shared(); }
""",
    "main.c": """\
#include "sum.h"
static void step(void) { total++; }
void unrelated(void) { step(); }
void far(void) { outer(); }
void by_member(struct codec *c) { c->run(); }
int main(void) { step(); shared(); return 0; }
""",
}


def profile_and_catalog(root, files, compiler="cc -O2"):
    write(root, files | {"looppunch.toml": f'build = "{compiler} *.c -o prog -lm"\nrun = "./prog"\n'})
    with open_session(root, Options({}, 1, None, False, None)) as session:
        catalog = Original(session).catalog
        profiler = GcovProfiler(session.host, session.layouts(), 1)
        profile = profiler.profile(session.project.train, lambda names, _: names, lambda _: "Callgrind is left out")
    return TypeAdapter(Profile).validate_python(asdict(profile)), pickle.loads(pickle.dumps(catalog))


@pytest.mark.parametrize("compiler", ["gcc -O2", "gcc -O0", "clang -O2"])
def test_loops_that_check_their_data_are_told_from_those_that_do_not(tmp_path, compiler):
    marked = {
        f"main.c:{number}": mark[1]
        for number, line in enumerate(CHECKS.splitlines(), 1)
        if (mark := re.search(r"/\* ((check|none): .*) \*/", line))
    }
    profile, _ = profile_and_catalog(tmp_path, HELPERS | {"main.c": CHECKS}, compiler)
    assert marked.keys() <= set(profile.watched)
    wrong = [mark for loop, mark in marked.items() if mark.startswith("check") != (loop in profile.checks)]
    assert not wrong, "; ".join(wrong)
    found = {marked[loop]: check for loop, check in profile.checks.items() if loop in marked}
    assert found["check: callee"] == DataCheck("check() in main.c")


def test_callers_that_never_ran_are_named_nearest_first(tmp_path):
    profile, catalog = profile_and_catalog(tmp_path, CALLERS)
    found = unrun_callers(profile, catalog, "kernel.c:4")
    assert set(found) == {"step", "install", "outer", "by_table", "by_header", "by_member", "far"}
    assert found.index("step") < found.index("outer") < found.index("far")
    assert unrun_callers(profile, catalog, "kernel.c:4", "outer") == ["outer", "far"]
    assert unrun_callers(profile, catalog, "sum.h:1")[0] == "expands"
    assert unrun_callers(Profile("callgrind", 1, {}), catalog, "kernel.c:4") == []
