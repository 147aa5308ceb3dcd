"""`else` and `then`: an `if` that tests a setting always goes one way, in every kind of tree."""

import subprocess

import pytest
from rewriter.workbench import STRICT, Workbench

from looppunch.rewriter.applied import read_applied
from looppunch.rewriter.edit import rewrite
from looppunch.rewriter.errors import Refused, SpecError
from looppunch.rewriter.levels import levels
from looppunch.rewriter.switchable import switchable
from looppunch.rewriter.transforms.spec import parse_spec

SOURCE = """\
#include <stdio.h>
#define EITHER options->deep || options->depth > 7
#define SLOW 4
struct options { int effort, fine, deep, depth, slow, exact, mode, passes, last; unsigned flags; };
static char log_[64];
static int used;
static int note(int c) { log_[used++] = (char)c; return __LINE__; }
static void run(const struct options *options) {
    int i, result;
    if (options->effort >= SLOW) { /* case: plain */
        note('A');
    } else {
        note('a');
    }
    if (options->fine && !(options->flags & 2)) result = note('B'); else result = note('b'); /* case: both */
    if (EITHER) note('C'); else note('c'); /* case: macro */
    if (!options->slow) {
        note('?');
    } else if (options->exact /* case: chain */
               || options->mode == 9) {
        note('D');
    } else note('d');
    for (i = 0; i < 4; i++) /* case: loop */
        if (options->passes != 0) /* case: inner */
            note('E');
        else
            note('e');
    if (options->last) note('F'); else note('f'); used += 0 * __LINE__; /* case: numbered */
    printf("%s %d %d\\n", log_, result, __LINE__);
}
int main(int argc, char **argv) {
    struct options options = {5, 1, 1, 5, 5, 1, 0, 5, 1, 0};
    options.fine = options.deep = options.exact = options.last = argc == 1 && argv;
    run(&options);
    return 0;
}
"""
NAMES = ("plain", "both", "macro", "chain", "inner", "numbered")
EXACT = "ABCDEEEEF 7 29\n"


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    return Workbench(tmp_path_factory.mktemp("branches"), SOURCE, "-std=c89", *STRICT)


def output(program, *arguments, **env):
    return subprocess.run([program, *arguments], env=env, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_each_if_goes_the_chosen_way_whatever_its_condition(bench, compiler):
    assert bench.output({}) == EXACT and output(bench.build({}), "coarse") == "AbcdEEEEf 7 29\n"
    assert bench.output(bench.edit("else", NAMES), compiler=compiler) == "abcdeeeef 7 29\n"
    assert output(bench.build(bench.edit("then", NAMES), compiler=compiler), "coarse") == EXACT


def test_the_macros_turn_an_edit_off(bench):
    edited = bench.edit("else", NAMES)
    assert b"if (options->effort >= SLOW && !LOOPPUNCH_ELSE_MAIN_10) {" in edited["main.c"]
    assert bench.output(edited, "-DLOOPPUNCH_OFF") == EXACT
    assert bench.output(edited, "-DLOOPPUNCH_ELSE_MAIN_10=0") == "Abcdeeeef 7 29\n"


@pytest.mark.parametrize("setting", ["else", "then"])
def test_the_edits_are_read_back_and_taken_out(bench, setting):
    edits = bench.perforations(setting, NAMES) + bench.perforations("stride:0.5", ["loop"])
    text = rewrite(bench.catalog, edits)["main.c"]
    applied = read_applied("main.c", text)
    assert applied.original == SOURCE.encode() and set(applied.perforations) == set(edits)
    off = read_applied("main.c", text.replace(b"_MAIN_10 1", b"_MAIN_10 0"))
    assert set(off.perforations) == set(edits[1:])


def test_the_switchable_binary_and_levels_do_what_the_static_edits_do(bench):
    loop = bench.perforations("stride:0.5", ["loop"])
    variants = [bench.perforations("else", NAMES), bench.perforations("else", ["inner"]) + loop, loop]
    variants.append(bench.perforations("then", ["macro", "both"]))
    tree = switchable(bench.catalog, list(bench.catalog.targets))
    switched, levelled = bench.build(tree.files), bench.build(levels(bench.catalog, variants))
    assert output(switched) == output(levelled) == EXACT
    for level, variant in enumerate(variants, 1):
        static = bench.build(rewrite(bench.catalog, variant))
        for arguments in ((), ("coarse",)):
            assert output(switched, *arguments, **tree.environment(variant)) == output(static, *arguments)
            assert output(levelled, *arguments, LOOPPUNCH_LEVEL=str(level)) == output(static, *arguments)


def test_a_branch_that_is_overridden_counts_as_no_work(bench, tmp_path):
    tree, inner = switchable(bench.catalog, list(bench.catalog.targets)), bench.cases["inner"].id
    program = bench.build(tree.files)
    for number, (variant, counts) in enumerate([([], (4, 4)), (bench.perforations("else", ["inner"]), (4, 0))]):
        output(program, LOOPPUNCH_COUNTS=str(tmp_path / str(number)), **tree.environment(variant))
        assert tree.read_counts((tmp_path / str(number)).read_text())[inner] == counts


REFUSED = """\
int printf(const char *, ...), abs(int);
static void work(int *p) { *p = 1; }
void f(int *p, int n, int room, double scale, volatile int *flag, int mode, int first, int own) {
    int x, y;
    if (p) work(p); /* case: pointer */
    if (n < room) work(p); /* case: bound */
    if (scale > 0) work(p); /* case: real */
    if (*flag) work(p); /* case: shared */
    if (8 == 8) work(p); /* case: constant */
    if (mode) printf("%d", n); /* case: output */
    if (first) work(&x); /* case: sets */
    if (mode) n = x;
    if (own) { y = abs(n); scale += y; } /* case: own */
    if (mode > 1) work(p); /* looppunch: protect; case: protected */
    if (p[0]) work(p);
    if (mode) for (x = 0; x < n; x++) work(p);
}
"""


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        *((f"{line}=else", "may guard the data") for line in range(5, 9)),
        ("9=else", "settled when it is compiled"),
        ("10=else", r"does input or output \(line 10\)"),
        ("11=else", "`x` may then be read before it is set"),
        ("16:5=else", "other code of the function reads the setting"),
        ("12=else", "no `if` at main.c:12 can be edited"),
        ("13=then", "would leave out no call and no loop"),
        ("14=else", "protects"),
        ("15=else", "no `if` at main.c:15 can be edited"),
        ("13=stride:0.5", "no loop starts at main.c:13"),
        ("13=else:0.5", "takes no rate"),
        ("13=else+fill", "takes no repair"),
    ],
)
def test_an_if_that_may_be_needed_is_refused(tmp_path, spec, reason):
    with pytest.raises((Refused, SpecError), match=reason):
        Workbench(tmp_path, REFUSED).catalog.check(parse_spec(f"main.c:{spec}"))


def test_ifs_change_no_loops_id_or_macro(tmp_path):
    files = {"a/main.c": REFUSED, "b/main.c": "void work(int *);\nvoid g(int on) { if (on) work(0); }\n"}
    catalog = Workbench(tmp_path, files).catalog
    assert [(loop.id, loop.tag) for loop in catalog.loops.values()] == [("a/main.c:16", "MAIN_16")]
    assert catalog.find("a/main.c:16", branch=True).id == "a/main.c:16:5"
    assert catalog.check(parse_spec("a/main.c:13=else")).target == "a/main.c:13"
    assert catalog.targets["b/main.c:2"].tag == "B_MAIN_C_2"
