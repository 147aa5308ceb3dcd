"""Edits that apply only while one caller runs."""

import pytest
from rewriter.workbench import SANITIZE, STRICT, Workbench, records, run, thinned

from looppunch.rewriter.applied import read_applied
from looppunch.rewriter.edit import rewrite
from looppunch.rewriter.errors import Refused, SpecError
from looppunch.rewriter.levels import levels
from looppunch.rewriter.switchable import switchable
from looppunch.rewriter.transforms.spec import parse_spec

WALK = """\
#include <stdio.h>
static const int costs[] = {9, 8, 8, 9, 7, 7, 7, 7, 0};
void walk(const char *who);
void walk(const char *who)
{
    const int *p = costs;
    int i;

    printf("%s_counted:", who);
    for (i = 0; i < 8; i++) { /* case: counted */
        printf(" %d", i);
        p++;
    }
    printf(" | %d\\n%s_open:", (int)(p - costs), who);
    for (i = 0; costs[i]; i++) { /* case: open */
        printf(" %d", i);
    }
    printf(" | \\n");
}
"""
MAIN = """\
void walk(const char *who);

static int rough(int depth)
{
    int i;

    for (i = 0; i < 3; i++) { /* case: passes */
        if (depth && rough(depth - 1)) walk("in");
        if (i == 1) return 1;
    }
    return 0;
}

static void terse(void) { int i; for (i = 0; i < 1; i++) walk("terse"); }

int main(void)
{
    walk("out");
    rough(1);
    walk("out");
    terse();
    return 0;
}
"""
ALL = list(map(str, range(8)))
EDITS = [
    *(("counted", each) for each in ("stride:0.5", "stride:0.25", "once", "drop-first:0.25", "trim:0.5")),
    *(("open", each) for each in ("cap:3", "once", "stride:0.75")),
]


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    return Workbench(tmp_path_factory.mktemp("callers"), {"walk.c": WALK, "main.c": MAIN}, "-std=c89")


def expected(case, setting, caller="in"):
    kept = thinned(ALL, setting)
    return [
        (f"{who}_{loop}", kept if (who, loop) == (caller, case) else ALL, "8" * (loop == "counted"))
        for who in ("out", "in", "in", "out", "terse")
        for loop in ("counted", "open")
    ]


@pytest.mark.parametrize(("case", "setting"), EDITS)
def test_an_edit_applies_inside_its_caller_alone_however_that_returns(bench, case, setting):
    edited = bench.edit(f"{setting}@rough", [case])
    assert records(bench.output(edited, *SANITIZE, *STRICT)) == expected(case, setting)
    assert bench.output(edited, "-O2", "-DLOOPPUNCH_OFF", *STRICT, compiler="clang") == bench.output({})


def test_the_switchable_binary_and_levels_skip_the_same_iterations(bench):
    loops = [each.id for each in bench.cases.values()]
    switch = switchable(bench.catalog, loops, {bench.cases[case].id: ["terse", "rough"] for case, _ in EDITS})
    variants = [bench.perforations(f"{setting}@rough", [case]) for case, setting in EDITS]
    program, leveled = bench.build(switch.files, *STRICT), bench.build(levels(bench.catalog, variants))
    for level, (edit, variant) in enumerate(zip(EDITS, variants, strict=True), 1):
        assert records(run(program, **switch.environment(variant))) == expected(*edit)
        assert records(run(leveled, LOOPPUNCH_LEVEL=str(level))) == expected(*edit)
    other = switch.environment(bench.perforations("cap:3@terse", ["open"]))
    assert records(run(program, **other)) == expected("open", "cap:3", "terse")
    assert switch.environment(bench.perforations("once@terse", ["passes"])) is None


def test_the_edits_can_be_read_back_and_taken_out(bench):
    settings = {"counted": "stride:0.5@terse", "open": "cap:3@rough", "passes": "drop-last:1/3"}
    edits = [edit for case, setting in settings.items() for edit in bench.perforations(setting, [case])]
    applied = {name: read_applied(name, text) for name, text in rewrite(bench.catalog, edits).items()}
    assert {name: each.original for name, each in applied.items()} == bench.files
    assert {edit for each in applied.values() for edit in each.perforations} == set(edits)
    only_counts = read_applied("main.c", bench.edit("cap:3@rough", ["open"])["main.c"])
    assert (only_counts.original, only_counts.perforations) == (bench.files["main.c"], ())


@pytest.mark.parametrize(
    ("storage", "other", "is_counted"),
    [
        ("static", "", False),
        ("", "", True),
        ("static __attribute__((constructor))", "", True),
        ("static", 'int again(int) __attribute__((alias("halve")));', True),
        ("static", "int again(void) { return halve(9); }", True),
        ("static", "int (*hook)(int) = halve;", True),
        ("static", "#ifdef DEBUG\nint again(void) { return halve(9); }\n#endif", True),
    ],
)
def test_no_calls_are_counted_where_the_loop_has_no_other_caller(tmp_path, storage, other, is_counted):
    text = f"{storage} int halve(int x) {{ while (x > 1) x /= 2; return x; }}\n{other}\n"
    text += "int main(int n, char **v) { while (*v++) n += halve(n); return n; }\n"
    edited = rewrite(Workbench(tmp_path, text).catalog, [parse_spec("main.c:1=cap:2@main")])
    assert (b"looppunch_in_main" in edited["main.c"]) == is_counted


@pytest.mark.parametrize(
    ("caller", "reason"),
    [
        ("missing", "no function missing has a loop"),
        ("work", "it is written in work"),
        ("twice", "defined in several files"),
        ("hidden", "no place to count its calls"),
        ("labelled", "no place to count its calls"),
    ],
)
def test_a_caller_that_cannot_count_its_calls_is_refused(tmp_path, caller, reason):
    twice = "static void twice(int n) { while (n--) work(n); }\n"
    main = (
        "void work(int n) { while (n--) work(n); }\n#define OPEN {\n"
        f"{twice}void hidden(int n) OPEN while (n--) work(n); }}\n"
        "void labelled(int n) { __label__ on; on: while (n--) work(n); }\n"
    )
    catalog = Workbench(tmp_path, {"main.c": main, "other.c": "void work(int);\n" + twice}).catalog
    with pytest.raises(Refused, match=reason):
        catalog.check(parse_spec(f"main.c:1=0.5@{caller}"))


@pytest.mark.parametrize("setting", ["0.5@", "0.5@a.c:7", "0.5@f+scale", "0.5+scale@f", "0.5@f@g"])
def test_a_spec_names_one_function_last_and_no_repair(setting):
    with pytest.raises(SpecError, match=r"`@` comes last|takes no repair"):
        parse_spec(f"a@b.c:1={setting}")
    assert str(parse_spec("a@b.c:1=0.5 @ f")) == "a@b.c:1=stride:0.5@f"
