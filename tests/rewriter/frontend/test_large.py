"""Text that cannot matter to a loop is not read token by token, and the unit still compiles."""

import subprocess

import pytest
from rewriter.workbench import Workbench

from looppunch.rewriter.frontend.source import read_source

LOOP = "int main(void) {\n  int sum = 0;\n  for (int i = 0; i < 9; i++) sum += USE;\n  return sum != WANT;\n}\n"


def laid_out_and_run(bench):
    layout = bench.found.layouts[bench.units[0]]
    (bench.folder / "laid.i").write_bytes(layout.text)
    subprocess.run(
        [bench.compiler, "-O1", "-Werror=implicit-function-declaration", "laid.i", "-lm"], cwd=bench.folder, check=True
    )
    subprocess.run(["./a.out"], cwd=bench.folder, check=True)
    assert "stride" in bench.catalog.loops[layout.loops[0].loop].strategies
    return layout.text


@pytest.mark.parametrize(
    ("declaration", "row", "use"),
    [
        ("int t[]", "0x01,\r\n", "t[900]"),
        ("double t[]", "-1e-3, /* a, } */ 1., // }\n", "t[901]"),
        ("struct { int a, b[2]; } t[]", "{2, {3, 1,}},\n", "t[900].b[1]"),
        ("char t[]", "',', '\\'', 1, ", "t[902]"),
    ],
)
def test_a_long_table_is_one_token(tmp_path, declaration, row, use):
    text = f"{declaration} = {{\n{row * 1000}}};\n" + LOOP.replace("USE", use).replace("WANT", "9")
    assert len(read_source("main.c", text.encode()).words) < 100
    bench = Workbench(tmp_path, text)
    assert list(bench.catalog.loops) == [f"main.c:{text.count(chr(10)) - 2}"]
    laid_out_and_run(bench)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_only_unused_functions_of_system_headers_are_dropped(tmp_path, compiler):
    header = """#include <stdlib.h>
static int started;
static inline int inner(void) { return started; }
static inline int outer(void) { return abs(-inner()); }
static inline int spare(void) { return rand() + '}'; }
static inline __attribute__((constructor)) void start(void) { started = 1; }
extern int first(void), second;
"""
    (tmp_path / "system").mkdir()
    (tmp_path / "system/library.h").write_text(header)
    text = "#include <library.h>\nstatic inline void own(void) {}\n" + LOOP.replace("USE", "outer()")
    bench = Workbench(
        tmp_path, text.replace("WANT", "9 + 0 * sizeof second"), f"-isystem{tmp_path}/system", compiler=compiler
    )
    words = laid_out_and_run(bench).split()
    assert b"own" in words and {b"spare", b"rand", b"qsort"}.isdisjoint(words)
