"""Edits as bytes: what stays the same, how new lines look, how edits compose, and patches."""

import itertools
import re
import subprocess

import pytest
from rewriter.workbench import STRICT, Workbench, thinned, write_tree

from looppunch.rewriter.edit import rewrite
from looppunch.rewriter.emit.patch import unified_diff

PROGRAM = b"""/* A caf\xe9's licence. */

#include <stdio.h>
#define ROWS(p) \\
\tfor (i = 1; i < 99; i *= 2) { /* case: macro */ \\
\t\tprintf(" %d", i + *p++); \\
\t}
int main(void) {
\tstatic int cells[9];
\tint i, *p = cells;
\tprintf("macro:"); ROWS(p) printf("| %d\\n", (int)(p - cells));
\tprintf("plain:");
\tfor (i = 1; i < 99; i *= 2) { // case: plain \xff\xfe
\t\tprintf(" %d", i);
\t} // done
\tprintf("|\\n");
\treturn 0;
}"""

NEST = """#include <stdio.h>
int main(void) {
    static int cells[999];
    int *p = cells, x, y = 0, z;
    while (y++ < 5) for (x = 0; x < 6; x++) for (z = 1; z < 30; z *= 2) printf("%d,%d,%d ", y, x, z + *p); // all
}"""


@pytest.mark.parametrize(("start", "newline"), [(b"", b"\n"), (b"\xef\xbb\xbf", b"\r\n"), (b"", b"\r")])
def test_bytes_outside_an_edit_stay_and_new_lines_follow_the_file(tmp_path, start, newline):
    original = start + PROGRAM.replace(b"\n", newline)
    bench = Workbench(tmp_path, original)
    edited = bench.edit("stride:0.5")["main.c"]
    assert set(re.findall(rb"\r\n|\r|\n", edited)) == {newline}
    assert edited.startswith(
        start + b"/* A caf\xe9's licence. */" + newline * 2 + b"#ifndef LOOPPUNCH_STRIDE_MAIN_5 /* Loop perforation"
    )
    old, new = original.split(newline), edited.split(newline)
    kept = {line.lstrip(b"\t") for line in new}  # a new block indents its loop
    assert [line for line in old if line.lstrip(b"\t") not in kept and b"case: " not in line] == []
    assert b"{ // case: plain \xff\xfe" + newline in edited
    assert not [line for line in new if line.startswith(b" ") and not line.startswith(b" * ")]
    bench.check("stride:0.5")


@pytest.mark.parametrize(
    "settings",
    [
        ("stride:0.5", "stride:0.25", "stride:0.5"),
        ("drop-last:0.5", "drop-first:0.5", "cap:2"),
        ("once", "once", "once"),
    ],
)
def test_nested_loops_on_one_line_compose(tmp_path, settings):
    bench = Workbench(tmp_path, NEST, *STRICT)
    loops = list(bench.catalog.targets.values())
    assert [(loop.id, loop.parent) for loop in loops] == [
        ("main.c:5:5", None),
        ("main.c:5:21", "main.c:5:5"),
        ("main.c:5:45", "main.c:5:21"),
    ]
    bench.cases = dict(zip("yxz", loops, strict=True))
    chosen = [p for name, setting in zip("yxz", settings, strict=True) for p in bench.perforations(setting, [name])]
    ys, xs, zs = map(thinned, (range(1, 6), range(6), [1, 2, 4, 8, 16]), settings)
    assert bench.output(rewrite(bench.catalog, chosen)).split() == [f"{y},{x},{z}" for y in ys for x in xs for z in zs]


def test_the_edits_names_capture_none_of_the_users(tmp_path):
    text = """#include <stdio.h>
#define LOOPPUNCH_STRIDE_MAIN_5 7
int main(void) { int looppunch_k_5 = 3;
    printf("a:");
    for (int i = 1; i < 99; i *= 2) printf(" %d", i + looppunch_k_5); /* case: a */
    printf("| %d\\n", LOOPPUNCH_STRIDE_MAIN_5);
}"""
    Workbench(tmp_path, text, "-Wshadow", *STRICT).check("stride:0.5")


def test_an_edit_names_the_users_macros_and_so_follows_their_values(tmp_path):
    text = """#include <stdio.h>
#define AREA ((SIDE) * (SIDE))
int main(void) { int i;
for (i = 0; i < AREA; i++) printf("%d ", i); /* case: a */
printf("| %d", i); }"""
    bench = Workbench(tmp_path, text, "-DSIDE=2")
    assert bench.output(bench.edit("stride:0.5"), "-USIDE", "-DSIDE=3") == "0 2 4 6 8 | 9"
    assert bench.output(bench.edit("drop-last:0.5"), "-USIDE", "-DSIDE=3") == "0 1 2 3 4 | 9"


@pytest.mark.parametrize("leaves", ["", "if (!*v) break;"])
def test_an_unsigned_sum_that_might_wrap_grows_by_the_ratio(tmp_path, leaves):
    text = """#include <stdio.h>
int main(int n, char **v) { unsigned sum = 5; int i;
for (i = 0; i < n + 6; i++) { sum += (unsigned)(i * i); %s } /* case: a */
printf("%%u", sum); }"""
    bench = Workbench(tmp_path, text % leaves)
    assert bench.output(bench.edit("drop-last:3/7+scale")) == str(5 + int((0 + 1 + 4 + 9) * 7 / 4 + 0.5))


def test_a_capped_sum_that_may_wrap_is_exact_when_off(tmp_path):
    text = """#include <stdio.h>
int main(int n, char **v) { unsigned long sum = 1, term = 5ul * n; int i;
for (i = 0; i < 12; i++) { sum += term; if (!*v) break; } /* case: a */
printf("%lu", sum); }"""
    bench = Workbench(tmp_path, text)
    assert bench.output(bench.edit("cap:3+scale"), "-DLOOPPUNCH_OFF") == "61"


@pytest.mark.parametrize(("setting", "number"), [("stride:0.5", b"0"), ("drop-last:0.5", b"2"), ("once", b"-1")])
def test_a_bad_number_typed_into_a_define_stops_the_compile(tmp_path, setting, number):
    text = "int main(int n, char **v) { int i;\nfor (i = 0; i < n; i++) v[i] = 0; /* case: a */\n%s}"
    bench = Workbench(tmp_path, text % "for (i = 0; i < n; i++) v[i]++; /* case: b */\n")
    edited = bench.edit(setting)["main.c"]
    for line in b"2", b"3":
        typed = re.sub(rb"(#define \w+_%s) \d+ /" % line, rb"\1 %s /" % number, edited)
        with pytest.raises(AssertionError, match="division by zero"):
            bench.build({"main.c": typed})


def test_edits_are_never_stacked_on_edits(tmp_path):
    first = Workbench(tmp_path / "first", PROGRAM)
    second = Workbench(tmp_path / "second", first.edit("stride:0.5", ["macro"]), *STRICT)
    assert rewrite(second.catalog, first.perforations("stride:0.5", ["plain"])) == first.edit("stride:0.5", ["plain"])


def test_random_is_repeatable_keeps_about_its_share_and_follows_its_seed(tmp_path):
    text = '#include <stdio.h>\nint main(void) {\nfor (int i = 0; i < 20000; i++) printf("%d ", i); /* case: a */\n}'
    bench = Workbench(tmp_path, text)
    edited = bench.edit("random:0.75")
    kept = [int(word) for word in bench.output(edited).split()]
    assert kept == [int(word) for word in bench.output(edited, "-O2", compiler="clang").split()]
    assert abs(len(kept) - 5000) < 250  # four standard deviations
    assert all(abs(sum(k % 8 == residue for k in kept) - 625) < 100 for residue in range(8))
    assert abs(sum(b - a == 1 for a, b in itertools.pairwise(kept)) - 1250) < 150
    assert bench.output(edited, "-DLOOPPUNCH_SEED=2") != bench.output(edited)


def test_counts_above_two_to_the_32_are_right(tmp_path):
    text = """#include <stdio.h>
int main(void) { long i, n = 5000000000, runs = 0, first = -1;
for (i = 0; i < n; i++) { first = first < 0 ? i : first; runs++; } /* case: a */
printf("%ld %ld %ld", first, runs, i); }"""
    bench = Workbench(tmp_path, text)
    assert bench.output(bench.edit("drop-first:65535/65536")) == "4999923706 76294 5000000000"
    assert bench.output(bench.edit("stride:65535/65536")) == "0 76294 5000000000"


@pytest.mark.parametrize("setting", ["drop-last:0.5", "drop-first:0.5", "stride:0.5"])
def test_the_rows_of_a_block_difference_are_still_unrolled_and_vectorised(tmp_path, setting):
    text = """#include <stdlib.h>
int sad(unsigned char *a, long a_stride, unsigned char *b, long b_stride) {
    int sum = 0;
    for (int y = 0; y < 16; y++) { /* case: rows */
        for (int x = 0; x < 16; x++) sum += abs(a[x] - b[x]);
        a += a_stride;
        b += b_stride;
    }
    return sum;
}"""
    bench = Workbench(tmp_path, text)
    notes = bench.build(bench.edit(setting), "-O3", "-c", "-fopt-info-loop-optimized=notes").with_name("notes")
    assert "loop vectorized" in notes.read_text() and "loop with 7 iterations completely unrolled" in notes.read_text()


@pytest.mark.parametrize("tool", [["git", "apply"], ["patch", "-p1", "--binary"], ["patch", "-p1"]])
def test_patches_apply_whatever_the_names_and_line_ends(tmp_path, tool):
    names = ["plain.c", "a folder/my file.c", 'caf\u00e9 "q".c', "back\\slash\ttab.c", "-dash.c"]
    texts = [
        PROGRAM,
        PROGRAM.replace(b"\n", b"\r\n"),
        PROGRAM + b"\n",
        b"\x0c" + PROGRAM,
        PROGRAM.replace(b"\n", b"\r"),
    ]
    sources = dict(zip(names, texts, strict=True))
    edited = {name: b"int a;\n" + text.replace(b"return 0", b"return 1") for name, text in sources.items()}
    write_tree(tmp_path, sources)
    subprocess.run(tool, cwd=tmp_path, input=unified_diff(sources, edited), check=True, capture_output=True)
    assert {name: (tmp_path / name).read_bytes() for name in names} == edited
    assert unified_diff(sources, sources) == b""
