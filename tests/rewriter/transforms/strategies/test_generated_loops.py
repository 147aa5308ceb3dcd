"""A seeded property test: random loops are compiled with sanitizers, perforated, and held to the oracle.

Indices of every integer type start or end at the edge of their range, so an edit that added an overflow would be
caught, as would one that ran an iteration too many. LOOPPUNCH_TEST_SEEDS=N tries N programs in place of two;
all but the first are marked slow.
"""

import os
import random

import pytest
from rewriter.workbench import SANITIZE, Workbench

TYPES = {
    "signed char": (-(2**7), 2**7 - 1),
    "unsigned char": (0, 2**8 - 1),
    "short": (-(2**15), 2**15 - 1),
    "int": (-(2**31), 2**31 - 1),
    "unsigned": (0, 2**32 - 1),
    "long": (-(2**63), 2**63 - 1),
    "unsigned long": (0, 2**64 - 1),
    "long long": (-(2**63), 2**63 - 1),
}
BODIES = [
    "visit(i);",
    "{ visit(i); if (yes) continue; visit(0); }",
    "visit(*p++);",
    "{ long v = p[1]; p += 3; visit(v + table[k++]); }",
    "{ visit(table[k]); k += two; p++; p++; }",
    "{ for (int x = 0; x < two; x++) k += *p++ < 0; visit(*p); }",
    "{ if (!yes) break; visit(*p); p = p + two; }",
    "{ if (!yes) goto out; visit(i); }",
]
HEAD = """#include <stdio.h>
static long table[256];
static volatile int one = 1;
static void visit(unsigned long value) { printf(" %lu", value); }
"""


def literal(kind: str, value: int) -> str:
    if -(2**31) < value < 2**31:
        return (
            f"({value})"
            if value < 0
            else f"{value}u"
            if kind.startswith("unsigned") and kind[-1] != "r"
            else str(value)
        )
    return f"({kind})({value + 1}L - 1)" if value < 0 else f"({kind}){value}UL"


def header(rng: random.Random, kind: str) -> tuple[int, int, str, int]:
    """A start, a bound, a comparison and a step with which the index stays in its range, even after the last step."""
    low, high = TYPES[kind]
    trips = rng.choice([0, 1, 2, 3, 4, 7, 8, 9, 12, 13])
    step = rng.choice([1, 1, 1, 2, 3, 7, (high - low) // 16])
    step = step if step < 2**31 else 2**30
    span = (trips + 1) * step
    first = rng.choice([low, high - span, high - trips * step, max(low, 0) if span <= high else low])
    last = first + trips * step
    op = rng.choice(["<", "<", "<=", "!="] if trips else ["<", "!="])
    slack = rng.randrange(step) if trips else 0
    bound = {"<": last - slack, "<=": last - 1 - slack, "!=": last}[op]
    if rng.random() < 0.4:
        return low + high - first, low + high - bound, op.replace("<", ">"), -step
    return first, bound, op, step


def function(rng: random.Random, name: str) -> str:
    kind = rng.choice([*TYPES, "int", "int"])
    first, last, op, step = header(rng, kind)
    start, bound = rng.choice(["start", literal(kind, first)]), rng.choice(["bound", "s->bound", literal(kind, last)])
    sign, size = "+" if step > 0 else "-", abs(step)
    steps = [f"i {sign}= {size}", f"i = i {sign} {size}", f"i {sign}= size"]
    move = rng.choice(steps + [f"i{sign * 2}", f"{sign * 2}i"] * 2 * (size == 1))
    test = f"i {op} {bound}" if rng.random() < 0.8 else f"{bound} {op.translate(str.maketrans('<>', '><'))} i"
    body = rng.choice(BODIES)
    block = f"{{ {body.replace('continue', '{}').replace('visit(0);', '')} {move}; }}"
    loops = [
        f"for (i = {start}; {test}; {move}) {body}",
        f"for (i = {start}; {test}; {move}) {body}",
        f"for ({kind} i = {start}; {test}; {move}) {body}",
        f"for ({kind} i = {start}; {test}; {move}) visit(i);",
        f"for (; {test}; j -= two, {move}) {body}",
        f"while ({test}) {block}",
    ]
    if first != last:
        loops.append(f"do {block} while ({test});")
        loops += [f"do {body} while ({sign * 2}i {op} {bound});"] * (size == 1)
    if size == 1 and TYPES[kind][0] < last - 1 and last + 1 < TYPES[kind][1]:
        loops.append(f"while (i{sign * 2} {op} {bound}) {body}")
    loop, macro = f"{rng.choice(loops)} /* case: {name} */", ""
    if rng.random() < 0.25:
        loop, macro = f"{name.upper()}(i, p)", f"#define {name.upper()}(i, p) {loop}\n"
    return f"""{macro}static void {name}(void) {{
    {kind} start = {literal(kind, first)}, bound = {literal(kind, last)}, i = start;
    struct {{ {kind} bound; }} held = {{bound}}, *s = &held;
    int yes = one, two = 2 * one, size = {size} * one, j = 0, k = 0;
    long *p = table;
    printf("{name}:");
    {rng.choice(["", "if (yes) "])}{loop}
out:
    printf(" | %lu %d %d %ld\\n", (unsigned long)i, j, k, (long)(p - table));
}}
"""


def program(seed: int, size: int = 100) -> str:
    rng, names = random.Random(seed), [f"loop{number}" for number in range(size)]
    calls = "".join(f"{name}();" for name in names)
    main = f"int main(void) {{ for (int i = 0; i < 256; i++) table[i] = i; {calls} }}\n"
    return HEAD + "".join(function(rng, name) for name in names) + main


SEEDS = int(os.environ.get("LOOPPUNCH_TEST_SEEDS", "2"))


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, SEEDS))])
def test_generated_loops_keep_the_oracle(tmp_path, seed):
    bench = Workbench(tmp_path, program(seed), "-w")
    assert len(bench.cases) == 100 and all("stride" in loop.strategies for loop in bench.cases.values())
    assert sum(loop.counted for loop in bench.cases.values()) > 40
    rng = random.Random(seed)
    n, share = rng.choice([2, 3, 4, 8]), rng.choice(["0.25", "0.5", "2/3", "0.9"])
    for setting in (f"stride:{n - 1}/{n}", f"stride:1/{n + 1}", "once", f"drop-first:{share}", f"drop-last:{share}"):
        bench.check(setting, *SANITIZE)
    for setting in (f"trim:{share}", f"trim2:{share}", f"centred:{n - 1}/{n}"):
        bench.check(setting, *SANITIZE)
