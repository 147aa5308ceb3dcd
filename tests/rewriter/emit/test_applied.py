"""Reading edits back from a patched file, and taking them out."""

import random
import re
from pathlib import Path

import pytest
from rewriter.workbench import CASES, Workbench

from looppunch.rewriter.applied import read_applied
from looppunch.rewriter.edit import rewrite
from looppunch.rewriter.errors import Refused
from looppunch.rewriter.levels import levels
from looppunch.rewriter.transforms.spec import parse_spec

FILES = [*sorted(CASES.glob("*.c")), *sorted((CASES.parent / "transforms" / "repairs").glob("*.c"))]
RATES = {"stride": (":0.5", ":0.25"), "once": ("",), "cap": (":3",), "else": ("",), "then": ("",)}

PROGRAM = b"""/* Licence, caf\xe9. */

#include <stdio.h>
#define ROWS(p) \\
    for (i = 1; i < 99; i *= 2) { \\
        *p++ += i; \\
    }
void blur(float *out, const float *in, int w, int h) {
    int x, y, k;
    puts("start");
    for (y = 0; y < h; y++) { // rows
        for (x = 0; x < w; x++) {
            float sum = 0;
            for (k = 0; k < 8; k++)
                sum += in[y * w + x + k];
            out[y * w + x] = sum;
        }
    }
    while (w-- > 0) *out++ *= 2; while (h > 0) { *out++ = 0; h--; }
    for (x = 1; x < 99; x *= 2)
        printf("%d", x);
    printf("%d", __LINE__);
}
void other(int *p) { int i; ROWS(p) }
"""
SPECS = [
    "5=stride:0.5",
    "11=stride:0.5+fill",
    "12=stride:0.75+fill",
    "14=stride:0.5+scale",
    "19:5=drop-last:0.5",
    "19:34=stride:0.5",
    "20=cap:3",
]


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    return Workbench(tmp_path_factory.mktemp("applied"), PROGRAM)


@pytest.fixture(scope="module")
def patched(bench):
    return rewrite(bench.catalog, [parse_spec(f"main.c:{spec}") for spec in SPECS])["main.c"]


def specs(content):
    return [str(each).removeprefix("main.c:") for each in read_applied("main.c", content).perforations]


def choices(target):
    return [
        parse_spec(f"{target.id}={offer.strategy}{rate}" + "".join(f"+{name}" for name in offer.repairs))
        for offer in target.offers
        for rate in RATES.get(offer.strategy, (":0.5",))
    ]


def variants(catalog):
    """Variants that edit every loop at once, and between them hold every edit of every loop."""
    everything = [choices(target) for target in catalog.targets.values() if target.offers]
    for each in everything:
        random.Random(each[0].target).shuffle(each)
    for turn in range(max(map(len, everything))):
        yield [each[turn] for each in everything if turn < len(each)]


def with_a_comment_on_each_kept_line(original, edited):
    """Both texts, with a new line after each statement that is once in each and as it was."""
    once = [line for line in original.splitlines(keepends=True) if re.fullmatch(rb" +[^\\/]*;\n", line)]
    for number, line in enumerate(once):
        if original.count(line) == edited.count(line) == edited.count(b"\n" + line) == 1:
            note = line + b"#pragma note %d\n" % number
            original, edited = original.replace(line, note), edited.replace(line, note)
    return original, edited


@pytest.mark.parametrize(
    "file",
    [pytest.param(file, marks=pytest.mark.slow) if file.name == "fills.c" else file for file in FILES],
    ids=lambda file: file.name,
)
def test_every_edit_is_read_back_and_taken_out_byte_for_byte(tmp_path, file):
    original = file.read_bytes()
    catalog = Workbench(tmp_path, original, "-std=gnu99").catalog
    for turn, variant in enumerate(variants(catalog)):
        try:
            edited = rewrite(catalog, variant)["main.c"]
        except Refused as error:
            assert re.search("overlap|cannot go with", str(error))
            continue
        applied = read_applied("main.c", edited)
        assert applied.original == original
        assert [catalog.check(each) for each in applied.perforations] == variant
        if turn % 8 == 0:
            changed, edited = with_a_comment_on_each_kept_line(original, edited)
            assert changed != original
            assert read_applied("main.c", edited).original == changed


def test_places_and_rates_are_those_of_the_original(patched):
    assert read_applied("main.c", patched).original == PROGRAM
    assert specs(patched) == SPECS


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"/* Licence", b"/* New. */\n/* Licence"),
        (b"#include <stdio.h>\n", b"#include <math.h>\n\n#include <stdio.h>\n"),
        (b'puts("start");\n', b'puts("looppunch stride:0.5");\n\n    /* looppunch is used below */\n'),
        (b"in[y * w + x + k]", b"in[y * w + x + k] * (k < 4 ? 1 : 2)"),
        (b"x] = sum;", b'x] = sum; if (x) { puts("}"); }'),
        (b"// rows", b"// all the rows"),
        (b"*p++ += i;", b"*p++ += i * i;"),
        (b"ROWS(p) }\n", b"ROWS(p) }\n#ifdef LOOPPUNCH_OFF\nint exact;\n#endif"),
        (b"\n", b"\r\n"),
        (b"    ", b"\t"),
        (b"    ", b"  "),
    ],
)
def test_unrelated_changes_are_kept(patched, old, new):
    applied = read_applied("main.c", patched.replace(old, new))
    assert applied.original == PROGRAM.replace(old, new)
    lines = applied.original.splitlines()
    assert [each.setting for each in applied.perforations] == [spec.partition("=")[2] for spec in SPECS]
    assert all(
        re.match(rb"\s*(for|while) ", lines[int(each.target.split(":")[1]) - 1]) for each in applied.perforations
    )


def test_a_line_added_anywhere_is_kept_or_refused_but_never_lost(patched):
    lines, kept = patched.splitlines(keepends=True), 0
    for at in range(len(lines)):
        if lines[at - 1].endswith(b"\\\n") or lines[at].startswith(b" *"):
            continue
        try:
            original = read_applied("main.c", b"".join([*lines[:at], b"// new\n", *lines[at:]])).original
        except Refused:
            continue
        assert original.count(b"// new\n") == 1
        assert re.sub(rb"\s+", b"", original.replace(b"// new\n", b"")) == re.sub(rb"\s+", b"", PROGRAM)
        kept += 1
    assert kept >= PROGRAM.count(b"\n") - 3


def test_a_function_may_be_moved_or_deleted_with_its_edits(patched):
    def parts(text):
        first, second = text.index(b"#define ROWS"), text.index(b"void blur")
        return text[:first], text[first:second], text[second:]

    (top, macro, rest), (old_top, old_macro, old_rest) = parts(patched), parts(PROGRAM)
    assert read_applied("main.c", top + rest + macro).original == old_top + old_rest + old_macro
    assert read_applied("main.c", top + rest).original == old_top + old_rest
    assert len(specs(top + rest)) == len(SPECS) - 1


@pytest.mark.parametrize(
    ("old", "new", "gone", "now"),
    [
        (b"STRIDE_MAIN_12 4", b"STRIDE_MAIN_12 3", "12=stride:0.75+fill", "12=stride:2/3+fill"),
        (b"STRIDE_MAIN_12 4", b"STRIDE_MAIN_12 1", "12=stride:0.75+fill", None),
        (b"DROP_MAIN_19_5 1", b"DROP_MAIN_19_5 0", "19:5=drop-last:0.5", None),
        (b"CAP_MAIN_20 3", b"CAP_MAIN_20 50", "20=cap:3", "20=cap:50"),
        (b"/* Licence, caf\xe9. */", b"#define LOOPPUNCH_CAP_MAIN_20 9", "20=cap:3", "20=cap:9"),
    ],
)
def test_the_rate_is_the_one_now_in_force(patched, old, new, gone, now):
    assert specs(patched.replace(old, new)) == list(filter(None, (now if spec == gone else spec for spec in SPECS)))


@pytest.mark.parametrize(
    ("old", "new", "line", "problem"),
    [
        (b"k += ", b"k += 1 + ", b"looppunch stride:0.5+fill", "changed by hand"),
        (b"stride:0.5+scale", b"stride:0.75+scale", b"looppunch stride:0.5+fill", "changed by hand"),
        (b"/* looppunch cap:3", b"/* cap:3", None, "outside any whole edit"),
        (b"STRIDE_MAIN_12 4", b"STRIDE_MAIN_12 4 * 2", b"Loop perforation", "block of macros"),
        (b"STRIDE_MAIN_12 4", b"STRIDE_MAIN_12 WIDE", b"_12 WIDE", "not a plain number"),
        (b"STRIDE_MAIN_12 4", b"STRIDE_MAIN_12 0", b"_12 0", "out of range"),
        (b'"k++', b'"k--', b"looppunch stride:0.5+fill", "changed by hand"),
        (b"Loop perforation", b"Perforation", b"looppunch undo", "is gone"),
        (b'puts("start")', b'printf("%d", LOOPPUNCH_STRIDE_MAIN_14)', b'"%d", LOOPPUNCH', "outside any whole edit"),
    ],
)
def test_a_change_to_an_edit_itself_is_refused_with_its_line(patched, old, new, line, problem):
    assert old in patched
    changed = patched.replace(old, new)
    number = changed[: changed.index(line)].count(b"\n") + 1 if line else r"\d+"
    with pytest.raises(Refused, match=rf"^main\.c:{number}: .*{problem}"):
        read_applied("main.c", changed)


def test_an_edit_of_the_first_release_is_recognised():
    with pytest.raises(Refused, match=r"a\.c:1: .*first release.*git apply --reverse"):
        read_applied("a.c", (Path(__file__).parent / "first_release.c").read_bytes())


def test_a_switchable_tree_is_recognised(bench):
    with pytest.raises(Refused, match=r"main\.c:3: .*generate --switchable"):
        read_applied("main.c", levels(bench.catalog, [[parse_spec("main.c:14=0.5")]])["main.c"])


@pytest.mark.parametrize(
    "text",
    [
        b"/* looppunch: protect */\nvoid f(void) { looppunch_set_level(1); }\n#ifdef LOOPPUNCH_OFF\n#endif\n",
        b"/* looppunch stride:0.5 was too coarse here */\n/* looppunch once */ int a;\n",
        b'char *s = "/* Loop perforation by looppunch. Compile with -DLOOPPUNCH_OFF for the exact program. */";\n',
    ],
)
def test_a_mention_of_looppunch_is_no_edit(text):
    assert read_applied("a.c", text) is None


WIDE = "if (use_every_channel && have_loaded_image && number_of_channels > 1"
LAYOUTS = [
    "do /* note */\n        total += 1;\n    while (++i < n);",
    "do\n\ttotal += 1; // note\n    while (++i < n);",
    "if (n) do total += 1; while (++i < n); else total = 1;",
    "for (int y = 0; y < n; y++) for (int x = 0; x < n; x++) /* note */\n        img[y][x] = 2;",
    "for (int y = 0; y < n; y++) /* note */\n    for (int x = 0; x < n; x++) // note\n    total += img[y][x];",
    *(f"{WIDE}{' ' * pad}) for (i = 0; i < n; i++)\n        total += 1;" for pad in range(4, 34, 3)),
]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_crowded_and_braceless_loops_are_taken_out_byte_for_byte(tmp_path, newline):
    names = "int use_every_channel, int have_loaded_image, int number_of_channels, int i, int n, int img[9][9]"
    functions = (
        f"int f{n}({names}) {{\n    int total = 0;\n    {loop}\n    return total;\n}}\n"
        for n, loop in enumerate(LAYOUTS)
    )
    original = "".join(functions).replace("\n", newline).encode()
    catalog = Workbench(tmp_path, original).catalog
    for repair in ("", "+scale", "+fill"):
        wanted = (
            parse_spec(f"{loop.id}=0.5{repair * (repair[1:] in loop.repairs)}") for loop in catalog.loops.values()
        )
        applied = read_applied("main.c", rewrite(catalog, edits := list(wanted))["main.c"])
        assert (applied.original, list(applied.perforations)) == (original, edits)
