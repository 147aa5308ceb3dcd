"""The shape of the C that a maintainer reads."""

import pytest
from rewriter.workbench import CASES, STRICT, Workbench

from looppunch.rewriter.applied import read_applied
from looppunch.rewriter.edit import rewrite
from looppunch.rewriter.transforms.spec import parse_spec

BLUR = """\
void blur(const float *in, float *out, int w, int h) {
    for (int y = 0; y < h; y++)
        for (int x = 0; x < w; x++) {
            float sum = 0;
            for (int i = 0; i < 8; i++)
                sum += in[y * w + x + i];
            out[y * w + x] = sum / 8;
        }
}
"""


def edited(tmp_path, source, *specs, flags=()):
    bench = Workbench(tmp_path, source + "int main(void) { return 0; }\n", *STRICT, *flags)
    files = rewrite(bench.catalog, [parse_spec(f"main.c:{spec}") for spec in specs])
    bench.build(files)
    return files["main.c"].decode().removesuffix("int main(void) { return 0; }\n")


def code(text):
    return text[text.index("void ") :]


def test_two_fills_and_a_scaled_sum_stay_short(tmp_path):
    text = edited(tmp_path, BLUR, "2=0.5+fill", "3=0.5+fill", "5=0.5+scale")
    assert text.count("\n") - BLUR.count("\n") <= 45
    assert max(map(len, text.splitlines())) <= 110
    assert "            sum *= (float)LOOPPUNCH_RATIO(8, LOOPPUNCH_STRIDE_MAIN_5);\n" in text


def test_a_plain_stride_changes_the_header_and_adds_a_comment(tmp_path):
    comment = "/* looppunch stride:0.5: runs 1 iteration in 2 */\n            "
    expected = BLUR.replace("for (int i", comment + "for (int i").replace("i++", "i += LOOPPUNCH_STRIDE_MAIN_5")
    assert code(edited(tmp_path, BLUR, "5=0.5")) == expected


def test_a_share_of_a_written_number_is_folded(tmp_path):
    assert "for (int i = LOOPPUNCH_DROP_MAIN_5; i < 8; i++)" in edited(tmp_path, BLUR, "5=drop-first:7/8")


def test_a_cap_goes_in_the_condition_and_a_new_block_follows_the_files_tabs(tmp_path):
    source = "void halve(double *x) {\n#pragma STDC FP_CONTRACT OFF\n\twhile (*x > 1) {\n\t\t*x /= 2;\n\t}\n}\n"
    assert code(edited(tmp_path, source, "3=cap:3", flags=["-std=c89", "-Wno-unknown-pragmas"])).endswith(
        "\n\t{\n\t\t/* looppunch cap:3: stops after 3 iterations */\n\t\tunsigned long looppunch_k_3 = 0;\n"
        "\t\twhile (*x > 1 && looppunch_k_3++ <= LOOPPUNCH_CAP_MAIN_3 - 1ul) {\n"
        "\t\t\t*x /= 2;\n\t\t}\n\t}\n}\n"
    )


def test_dropped_advances_are_added_and_not_looped_over(tmp_path):
    source = "void set(char **to, int n) {\n  char *p = *to;\n  for (int i = 0; i < n; i++) *p++ = 1;\n  *to = p;\n}\n"
    text = code(edited(tmp_path, source, "3=drop-last:0.5"))
    assert text.count("for (") == 1 and "{ p += ((long)n * LOOPPUNCH_DROP_MAIN_3 / 2); }" in text


@pytest.mark.parametrize("setting", ["stride:0.5", "stride:0.25", "drop-first:0.5", "drop-last:0.5", "random:0.5"])
def test_no_added_line_is_too_long(tmp_path, setting):
    bench = Workbench(tmp_path, (CASES / "loop_forms.c").read_bytes())
    added = set(bench.edit(setting)["main.c"].splitlines()) - set(bench.files["main.c"].splitlines())
    assert not [line for line in added if len(line.split(b"/* case")[0].rstrip()) > 110 and line[:3] != b"#if"]


def test_a_body_indented_with_tabs_among_spaces_gets_braces_before_the_statements_after_it(tmp_path):
    loop = "        for (j = 0; j < n; j++)\n  \tif (n > 2)\n  \t  *s += j;\n"
    source = f"void add(float *s, int n) {{\n  int j;\n  {{\n{loop}  }}\n}}\n"
    assert "LOOPPUNCH_STRIDE_MAIN_4) {" in edited(tmp_path, source, "4=0.5+scale")


def test_a_cap_reads_an_index_that_counts_from_zero_and_needs_no_block(tmp_path):
    source = "void settle(double *x) {\n  int pass;\n  for (pass = 0; *x > 1; pass++)\n    *x /= 2 + pass;\n}\n"
    expected = "/* looppunch once: runs only the first iteration */\n  for (pass = 0; *x > 1 && WITHIN;"
    expected = expected.replace("WITHIN", "(!LOOPPUNCH_CAP_MAIN_3 || pass != LOOPPUNCH_CAP_MAIN_3)")
    assert code(edited(tmp_path, source, "3=once")) == source.replace("for (pass = 0; *x > 1;", expected)


LONG = """\
#include <stdio.h>
#define EVERY_THREAD _Pragma("omp parallel")
static int step(int n) { int i; for (i = 0; i < 1; i++) n--; return n; }
int main(void)
{
    int pass, n;

    for (pass = 0; pass < 2; pass++) {
        n = 9;
        while (n) {
            n = step(n);
%s        }
        printf("%%d ", n);
    }
    return 0;
}
""" % ("            fflush(stdout);\n" * 12)


def test_a_long_c89_loop_gets_its_counter_at_the_functions_top_and_is_not_indented(tmp_path):
    bench = Workbench(tmp_path, LONG, "-std=c89", *STRICT)
    edits = [parse_spec("main.c:3=0.5@main"), parse_spec("main.c:8=drop-last:0.25"), parse_spec("main.c:10=cap:3")]
    files = rewrite(bench.catalog, edits)
    assert bench.output(files) == "6 6 "
    assert files["main.c"].count(b"\n            fflush") == 12
    applied = read_applied("main.c", files["main.c"])
    assert (applied.original, list(applied.perforations)) == (LONG.encode(), edits)


def test_a_counter_stays_at_its_loop_where_threads_would_share_it(tmp_path):
    source = LONG.replace("    for (pass", "    EVERY_THREAD for (pass")
    bench = Workbench(tmp_path, source, "-std=c89", "-fopenmp")
    assert b"looppunch counter" not in rewrite(bench.catalog, [parse_spec("main.c:10=cap:3")])["main.c"]
