"""The rewriter on real code: every header of Debian's libstb-dev.

It checks that each function parses, how many loops take a strategy, that the edits compile, what warnings they add,
and how the time of `looppunch loops` grows with the code. All of a header's loops are perforated at once, for one
setting after another, so each accepted edit is compiled. Exits with 1 if a target is missed.

Usage: python benchmarks/stb_loops.py [--stb /usr/include/stb] [HEADER…]
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from looppunch.driver.build.discovery import Unit, discover
from looppunch.rewriter.catalog import Catalog
from looppunch.rewriter.edit import rewrite
from looppunch.rewriter.transforms.spec import parse_spec

SETTINGS = ("stride:0.25", "stride:0.5", "once", "cap:9", "drop-first:0.5", "drop-last:0.75", "random:0.5")
WARNINGS = ("-Wall", "-Wextra", "-pedantic")
TEXTEDIT = {
    "CHARTYPE": "char",
    "STRING": "char",
    "STRINGLEN(s)": "length(s)",
    "LAYOUTROW(r,s,n)": "layout(r,s,n)",
    "GETWIDTH(s,n,i)": "1.0f",
    "KEYTOTEXT(k)": "(k)",
    "GETCHAR(s,i)": "(s)[i]",
    "NEWLINE": "10",
    "DELETECHARS(s,i,n)": "change(s,i,0,n)",
    "INSERTCHARS(s,i,c,n)": "change(s,i,c,n)",
    "K_SHIFT": "1024",
}
KEYS = "LEFT RIGHT UP DOWN PGUP PGDOWN LINESTART LINEEND TEXTSTART TEXTEND DELETE BACKSPACE UNDO REDO"
# What each header asks its user to define, besides the macro that turns its implementation on.
PRELUDES = {
    "stb.h": "#define STB_DEFINE\n",
    "stb_connected_components.h": "#define STBCC_GRID_COUNT_X_LOG2 8\n#define STBCC_GRID_COUNT_Y_LOG2 8\n",
    "stb_dxt.h": "#include <string.h>\n",
    "stb_textedit.h": "int length(char *); void layout(void *, char *, int); int change(char *, int, char *, int);\n"
    + "".join(f"#define STB_TEXTEDIT_{name} {text}\n" for name, text in TEXTEDIT.items())
    + "".join(f"#define STB_TEXTEDIT_K_{key} {256 + n}\n" for n, key in enumerate(KEYS.split())),
    "stb_tilemap_editor.h": "#include <stdio.h>\n#define STBTE_DRAW_RECT(a,b,c,d,e) (void)0\n"
    "#define STBTE_DRAW_TILE(a,b,c,d,e) (void)0\n",
    "stb_voxel_render.h": "#define STBVOX_CONFIG_MODE 0\n",
}


def make_project(folder: Path, header: Path) -> None:
    folder.mkdir()
    shutil.copyfile(header, folder / header.name)
    switch = f"#define {header.stem.upper()}_IMPLEMENTATION\n"
    (folder / "main.c").write_text(f'{PRELUDES.get(header.name, "")}{switch}#include "{header.name}"\n')


def diagnostics(folder: Path, compiler: str) -> Counter[str]:
    """The compiler's warnings and errors, without their places."""
    command = [compiler, *WARNINGS, "-c", "main.c", "-o", "/dev/null"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    return Counter(re.findall(r"(?:warning|error): .*", done.stderr))


def check_edits(folder: Path, catalog: Catalog, compilers: list[str]) -> tuple[int, list[str]]:
    """How many edits were compiled, and the diagnostics that the original does not have."""
    before = {compiler: diagnostics(folder, compiler) for compiler in compilers}
    edits, faults = 0, []
    for setting in SETTINGS:
        fitting = [loop for loop in catalog.loops.values() if setting.partition(":")[0] in loop.strategies]
        for path, data in {
            **catalog.sources,
            **rewrite(catalog, [parse_spec(f"{x.id}={setting}") for x in fitting]),
        }.items():
            (folder / path).write_bytes(data)
        edits += len(fitting)
        for compiler in compilers:
            faults += [f"{setting}, {compiler}: {text}" for text in diagnostics(folder, compiler) - before[compiler]]
    return edits, faults


def time_listing(folder: Path) -> float:
    """The best of three runs of the command, in seconds."""
    command, times = [sys.executable, "-m", "looppunch", "loops", "main.c", "--json"], []
    for _ in range(3):
        shutil.rmtree(folder / "looppunch.out", ignore_errors=True)
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return min(times)


def time_growth(work: Path, header: Path) -> tuple[float, float]:
    """The time for a header, and for one file that holds ten copies of it under different names."""
    make_project(work / "one", header)
    make_project(work / "ten", header)
    text, macro = header.read_text("latin-1"), f"{header.stem.upper()}_IMPLEMENTATION"
    copies = (re.sub(r"(?i)stb(?=tt|rp|_)|(?<=\b)(?=tt(?:[A-Z]|_)|equal\b)", rf"\g<0>v{n}", text) for n in range(10))
    (work / "ten" / header.name).write_text("".join(copies), "latin-1")
    switches = "".join(f"#define {macro.replace('STB', f'STBv{n}')}\n" for n in range(10))
    (work / "ten" / "main.c").write_text(f'{switches}#include "{header.name}"\n')
    return time_listing(work / "one"), time_listing(work / "ten")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--stb", type=Path, default=Path("/usr/include/stb"))
    parser.add_argument("headers", nargs="*", metavar="HEADER")
    arguments = parser.parse_args()
    headers = [arguments.stb / name for name in arguments.headers] or sorted(arguments.stb.glob("stb*.h"))
    if not headers or not all(header.is_file() for header in headers):
        parser.error(f"no such headers in {arguments.stb}; install libstb-dev")
    compilers = [compiler for compiler in ("gcc", "clang") if shutil.which(compiler)]
    totals = Counter[str]()
    faults: list[str] = []
    warnings: list[str] = []
    columns = ("functions", "unparsed", "loops", "accepted", "stride", "counted", "edits")
    print(f"{'':28}", *(f"{column:>9}" for column in columns))
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        for header in headers:
            folder = work / header.stem
            make_project(folder, header)
            unit = Unit((compilers[0],), (), folder, Path("main.c"))
            found = discover(folder, [unit], work / "scratch")
            failures = found.catalog.analyses.failures()
            loops = found.catalog.loops.values()
            edits, new = check_edits(folder, found.catalog, compilers)
            faults += [f"{header.name}: {text}" for text in (*found.problems.values(), *failures)]
            for text in new:
                (faults if "error: " in text else warnings).append(f"{header.name}: {text}")
            row = [
                len(found.catalog.analyses.outlines[0].braces),
                len(failures),
                len(loops),
                sum(not loop.refused for loop in loops),
            ]
            row += [sum("stride" in loop.strategies for loop in loops), sum(loop.counted for loop in loops), edits]
            totals.update(dict(zip(columns, row, strict=True)))
            print(f"{header.name:28}", *(f"{value:9}" for value in row), flush=True)
        print(f"{'all':28}", *(f"{totals[column]:9}" for column in columns))
        share = totals["accepted"] / max(totals["loops"], 1)
        print(f"\n{share:.1%} of loops take a strategy (target: 90%). Compiled with {' and '.join(compilers)}.")
        print(f"{len(faults)} parse failures or compile errors (target: none)", *faults, sep="\n  ")
        print(f"{len(warnings)} new warnings under {' '.join(WARNINGS)}", *warnings, sep="\n  ")
        one, ten = time_growth(work, arguments.stb / "stb_truetype.h")
    print(f"`loops` on stb_truetype.h: {one:.2f} s (target: 2 s); on ten copies: {ten / one:.1f}× that (target: 12×)")
    return int(bool(faults) or share < 0.9 or one >= 2 or ten > 12 * one)


if __name__ == "__main__":
    sys.exit(main())
