"""Generates loops from a seed: a header, and a body of a few independent pieces.

Each piece says what it does, and also what a skipped iteration must still do for it. So each loop is written twice: as
a user would write it, and as a reference that skips any given set of iterations by hand.

In a piece's text, `@` makes a name its own, `$K` is the iteration's number, `$V` its sample, `$T` a number type, `$I`
an integer type, `$W` a small width and `$OUT` the number of its first output. `«…»` is a call that `+reuse` may skip.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from random import Random
from string import Template

INTEGERS = ("char", "signed char", "unsigned char", "short", "unsigned short", "int", "unsigned", "long")
INTEGERS += ("unsigned long", "long long", "unsigned long long", "size_t")
NUMBERS = (*INTEGERS, "float", "double", "float", "double")
WIDE = NUMBERS[3:]  # these hold any sum that a piece makes
MOST_TRIPS = 24
SUM_START = 5
_MARKS = str.maketrans("", "", "«»")

HELPERS = """#include "harness.h"
static inline int costly(int v) { int s = v; for (int r = 0; r < 9; r++) s = (s * 5 + r) % 97; return s; }
static inline void costly_into(int v, int *result) { *result = costly(v); }
static inline void put(int *image, int at, int v) { image[at] = v; }
static inline void add_to(long *sum, int v) { *sum += v; }
static inline void flush(struct writer *w) { w->used = 0; }
static inline void flush_if_full(struct writer *w) { if (w->used == 3) flush(w); }
static inline void wrap(int *at) { if (*at == 3) *at = 0; }
static inline void write_row(int **p, int count, int v) { while (count--) *(*p)++ = v; }
static inline int next_state(unsigned *state) { *state = *state * 5 + 1; return costly(*state % 64); }
static inline void relax(int *a) { for (int r = 1; r < 4; r++) a[r] = (a[r - 1] + 2 * a[r]) / 3; }
"""


@dataclass(frozen=True)
class Output:
    """Something that a piece leaves behind, and the repair that may change it: `fill`, `scale`, `weigh`, `grow`."""

    text: str
    count: str = ""  # of an array's elements
    repair: str = ""
    cells: Callable[[int, int, int], list[int]] | None = None  # those of iteration k, given k, the count and the width
    term: Callable[[int], int] | None = None  # what an iteration adds to a sum, given its sample


@dataclass(frozen=True)
class Piece:
    setup: str
    work: str
    outputs: tuple[Output, ...] = ()
    upkeep: str = ""  # what a skipped iteration does
    carried: str = ""  # what it also does under a fill or `+scale`
    held: str = ""  # the work under `+reuse`, if an inner loop is its costly part
    types: tuple[str, ...] = NUMBERS


def _filled(count: str, cells: Callable[[int, int, int], list[int]], text: str = "out@") -> Output:
    return Output(text, count, "fill", cells)


def _array(count: str, kind: str = "$T") -> str:
    return f"{kind} *out@ = zeroed({count}, sizeof *out@);"


def _pointer(count: str, kind: str = "$T") -> str:
    return f"{_array(count, kind)} {kind} *p@ = out@;"


CELLS = _filled("n", lambda k, n, w: [k])
ROWS = _filled("n * $W", lambda k, n, w: list(range(k * w, k * w + w)))
PADDED = _filled("n * ($W + 2)", lambda k, n, w: list(range(k * (w + 2), k * (w + 2) + w)))
MOVED, AT, SUM = Output("p@ - out@"), Output("at@"), Output("sum@", repair="scale")
RING, WRITTEN = (Output("out@", "3"), AT), (Output("w@->buffer", "3"), Output("w@->used"))
WRITER = "struct writer *w@ = zeroed(1, sizeof *w@); w@->buffer = zeroed(3, sizeof(int));"
A_SUM, AN_INDEX = f"$T sum@ = {SUM_START};", " $I at@ = 0;"

# Every strategy that a loop's header allows must be offered for these.
PLAIN = {
    "store": Piece(_array("n"), "out@[$K] = $V * 5;", (CELLS,)),
    "backwards": Piece(_array("n"), "out@[n - 1 - $K] = $V;", (_filled("n", lambda k, n, w: [n - 1 - k]),)),
    "either_arm": Piece(_array("n"), "if ($V > 9) out@[$K] = 90; else out@[$K] = $V;", (CELLS,)),
    "switch": Piece(_array("n"), "switch ($V % 3) { case 0: out@[$K] = 7; break; default: out@[$K] = $V; }", (CELLS,)),
    "some_stores": Piece(_array("n"), "if ($V & 1) out@[$K] = «costly($V)»;", (Output("out@", "n"),)),
    "pointer": Piece(_pointer("n"), "*p@++ = $V;", (CELLS, MOVED), "p@++;"),
    "subscript": Piece(_array("n") + AN_INDEX, "out@[(int)at@++] = $V;", (CELLS, AT), "at@++;"),
    "member": Piece(
        "struct writer w@ = {zeroed(n, sizeof(int)), 0, 0};",
        "w@.buffer[w@.used++] = $V;",
        (replace(CELLS, text="w@.buffer"), Output("w@.used")),
        "w@.used++;",
    ),
    "reader": Piece(
        _array("n") + " const int *q@ = samples(2 * n);", "out@[$K] = q@[0] + q@[1]; q@ += 2;", (CELLS,), "q@ += 2;"
    ),
    "row": Piece(_array("n * $W"), "for ($I x = 0; x < $W; x++) out@[$K * $W + x] = $V + x;", (ROWS,)),
    "local_row": Piece(_array("n * $W"), "{ $T *q = out@ + $K * $W; int x = $W; while (x--) *q++ = $V + x; }", (ROWS,)),
    "reset_row": Piece(_pointer("n * $W"), "p@ = out@ + $K * $W; for (int x = $W; x--;) *p@++ = $V;", (ROWS,)),
    "padded": Piece(
        _pointer("n * ($W + 2)"),
        "for ($I x = 0; x < $W; x++) *p@++ = $V + x; p@ += 2;",
        (PADDED, MOVED),
        "p@ += $W + 2;",
    ),
    "copied_row": Piece(
        _array("n * $W", "unsigned char"), "memset(out@ + $K * $W, $V, $W * sizeof *out@);", (ROWS,), types=("int",)
    ),
    "struct": Piece(
        "struct point *out@ = zeroed(n, sizeof *out@);",
        "out@[$K] = (struct point){$V, 40 - $V};",
        (_filled("2 * n", lambda k, n, w: [2 * k, 2 * k + 1], "(float *)out@"),),
        types=("float",),
    ),
    "callee_store": Piece(_array("n", "int"), "put(out@, $K, $V);", (CELLS,), types=("int",)),
    "call": Piece(_array("n"), "out@[$K] = «costly($V)»;", (CELLS,)),
    "out_parameter": Piece(
        _array("n"),
        "{ int r; costly_into($V, &r); out@[$K] = r; }",
        (CELLS,),
        held="out@[$K] = «costly($V)»;",
    ),
    "inner_sum": Piece(
        _array("n"),
        "{ int s = 0; for (int x = 0; x < 40; x++) s += ($V * x) % 3; out@[$K] = s; }",
        (CELLS,),
        held="out@[$K] = «({ int s = 0; for (int x = 0; x < 40; x++) s += ($V * x) % 3; s; })»;",
    ),
    "gentle": Piece(_array("n"), "out@[$K] = 60 + $K / 4 + (int)«costly($V)» / 30;", (CELLS,)),
    "gentle_pointer": Piece(_pointer("n"), "*p@++ = 90 + (int)«costly($V)» / 20;", (CELLS, MOVED), "p@++;"),
    "gentle_row": Piece(
        _pointer("n * $W"),
        "for (int x = 0; x < $W; x++) { *p@++ = 70 + costly($V + x) / 16; }",
        (ROWS, MOVED),
        "p@ += $W;",
    ),
    "improved": Piece(
        _array("n"),
        "{ int b = $V; for (int x = 1; x < 5; x++) if (b > $V * x % 7) b = $V * x % 7; out@[$K] = b; }",
        (CELLS,),
        held="out@[$K] = «({ int b = $V; for (int x = 1; x < 5; x++) if (b > $V * x % 7) b = $V * x % 7; b; })»;",
    ),
    "relaxed": Piece(
        _array("4", "int"),
        "out@[$K % 4] = 9 * $V; relax(out@);",
        (Output("out@", "4"),),
        types=("int",),
    ),
    "printed": Piece("", "emit($OUT, «costly($V)»);", (Output(""),)),
    "hidden_state": Piece(
        _array("n") + " unsigned state@ = 1;", "out@[$K] = next_state(&state@);", (CELLS, Output("state@"))
    ),
    "recurrence": Piece(_array("n + 1"), "out@[$K + 1] = (out@[$K] + $V) / 2;", (Output("out@", "n + 1"),)),
    "overlapping": Piece(_array("n + 1"), "out@[$K] += $V; out@[$K + 1] += 1;", (Output("out@", "n + 1", "grow"),)),
    "sum": Piece(A_SUM, "sum@ += $V;", (replace(SUM, term=int),), types=WIDE),
    "some_terms": Piece(
        A_SUM,
        "if ($V > 6) sum@ = sum@ + «costly($V)»;",
        (replace(SUM, term=lambda v: (v > 6) * reduce(lambda s, r: (s * 5 + r) % 97, range(9), v)),),
        types=WIDE,
    ),
    "difference": Piece(A_SUM, "sum@ -= $V;", (SUM,), types=("short", "int", "long", "double")),
    "tally": Piece(A_SUM, "if ($V & 2) sum@++;", (SUM,)),
    "callee_sum": Piece(A_SUM, "add_to(&sum@, $V);", (SUM,), types=("long",)),
    "pointed_sum": Piece(
        f"{_array('1')} *out@ = {SUM_START};", "*out@ += $V;", (replace(SUM, text="*out@", term=int),), types=WIDE
    ),
    "histogram": Piece(_array("4"), "out@[$V % 4]++;", (Output("out@", "4", "weigh"),)),
    # These positions move with the work alone, so a skipped iteration leaves them wholly as they are.
    "row_in_callee": Piece(
        _pointer("n * $W"), "write_row(&p@, $W, $V);", (Output("out@", "n * $W"), MOVED), types=("int",)
    ),
    "fixed_condition": Piece(_pointer("n"), "if (n > 0) *p@++ = $V;", (Output("out@", "n"), MOVED)),
    "records": Piece(_pointer("20 * n + 1"), "*p@ = 1 + $K; p@ += $V;", (Output("out@", "20 * n"), MOVED)),
    "packed_input": Piece(_array("n") + " const int *q@ = samples(n);", "out@[$K] = $V & 1 ? *q@++ : 0;", (CELLS,)),
    "largest": Piece("$T best@ = 0;", "if (best@ < ($T)$V) best@ = $V;", (Output("best@"),)),
    "filter": Piece(_pointer("n"), "if ($V & 1) *p@++ = $V;", (Output("out@", "n"), MOVED)),
    "masked_ring": Piece(
        _array("3") + AN_INDEX, "out@[(int)at@] = $V; at@ = (at@ + 1) % 3;", RING, "at@ = (at@ + 1) % 3;"
    ),
    "swapped": Piece(
        _array("2") + " $T *a@ = out@, *b@ = out@ + 1;",
        "{ $T *t = a@; *a@ = (*b@ + $V) / 2; a@ = b@; b@ = t; }",
        (Output("out@", "2"),),
    ),
    "phase": Piece(
        _array("n") + " double x@ = 1;", "out@[$K] = x@; x@ += 2.5;", (CELLS, Output("x@")), carried="x@ += 2.5;"
    ),
    "owned": Piece(_array("n"), "{ int *t = samples(n); out@[$K] = t[$K]; free(t); }", (CELLS,)),
}


def _positions(setup: str, work: str, upkeep: str, *outputs: Output, kind: str = "") -> Piece:
    return Piece(setup, work, outputs, upkeep, types=(kind,) if kind else NUMBERS)


def _ring(store: str, upkeep: str, setup: str = " int at@ = 0;") -> Piece:
    return Piece(_array("3") + setup, f"{store} {upkeep}", RING, upkeep)


# Later iterations rely on positions that these move in less plain ways. An edit must keep them, or be refused.
HAZARDS = {
    "while_row": _positions(
        _pointer("n * ($W + 2)"), "{ int x = $W; while (x--) *p@++ = $V; } p@ += 2;", "p@ += $W + 2;", PADDED, MOVED
    ),
    "do_row": _positions(
        _pointer("n * $W"), "{ int x = 0; do *p@++ = $V; while (++x < $W); }", "p@ += $W;", ROWS, MOVED
    ),
    "row_to_end": _positions(
        _pointer("n * $W"), "for ($T *end = p@ + $W; p@ < end; p@++) *p@ = $V;", "p@ += $W;", ROWS, MOVED
    ),
    "row_by_copy": _positions(
        _pointer("n * $W"), "{ $T *q = p@; for (int x = 0; x < $W; x++) *q++ = $V; p@ = q; }", "p@ += $W;", ROWS, MOVED
    ),
    "index_to_callee": _positions(_array("n") + " int at@ = 0;", "put(out@, at@++, $V);", "at@++;", CELLS, kind="int"),
    "triangle": _positions(
        _pointer("n * n"), "for (int x = 0; x <= $K; x++) *p@++ = $V;", "p@ += $K + 1;", Output("out@", "n * n"), MOVED
    ),
    "both_arms": _positions(_pointer("n"), "if ($V > 9) *p@++ = 90; else *p@++ = $V;", "p@++;", CELLS, MOVED),
    "ring_down": _ring("out@[at@] = $V;", "if (--at@ < 0) at@ += 3;"),
    "ring_up": _ring("out@[at@] = $V;", "at@++; if (at@ >= 3) at@ -= 3;"),
    "ring_reset": _ring("out@[at@] = $V;", "if (++at@ == 3) at@ = 0;"),
    "ring_while": _ring("out@[at@] = $V;", "at@ += 2; while (at@ > 2) at@ -= 3;"),
    "ring_callee": _ring("out@[at@] = $V;", "at@++; wrap(&at@);"),
    "ring_alias": _ring("out@[at@] = $V;", "at@++; if (*to@ == 3) *to@ = 0;", " int at@ = 0, *to@ = &at@;"),
    "flush": _positions(
        WRITER,
        "w@->buffer[w@->used++] = $V; if (w@->used == 3) flush(w@);",
        "if (++w@->used == 3) flush(w@);",
        *WRITTEN,
    ),
    "flush_in_callee": _positions(
        WRITER, "w@->buffer[w@->used++] = $V; flush_if_full(w@);", "w@->used++; flush_if_full(w@);", *WRITTEN
    ),
    "growth": _positions(
        _array("1") + " int at@ = 0, room@ = 1;",
        "if (at@ == room@) out@ = realloc(out@, (room@ *= 2) * sizeof *out@); out@[at@++] = $V;",
        "if (at@ == room@) out@ = realloc(out@, (room@ *= 2) * sizeof *out@); at@++;",
        AT,
        Output("room@"),
    ),
    "full": _positions(
        _array("3") + " int at@ = 0;", "out@[at@++] = $V; if (at@ == 3) break;", "if (++at@ == 3) break;", *RING
    ),
    "countdown": _positions(
        _pointer("3") + " int left@ = 3;",
        "*p@++ = $V; if (!--left@) break;",
        "p@++; if (!--left@) break;",
        Output("out@", "3"),
    ),
}
EXITS = ("if ($V == 13) break;", "if ($V > 17) break;", "if ($V == 13) goto done;", "if ($V == 18) return;")
# It ends a body, since whatever followed it would depend on the data.
CONTINUE = Piece(_pointer("n"), "if ($V < 8) continue; *p@++ = $V;", (Output("out@", "n"), MOVED))


@dataclass(frozen=True)
class Header:
    """`opening` and `closing` enclose the body. `upkeep` ends every iteration, skipped or not."""

    setup: str
    opening: str
    number: str  # of the iteration
    closing: str = ""
    upkeep: str = ""
    index: str = "i"
    takes: str = "stride random once drop-first drop-last"


HEADERS = (
    *[Header("$I i;", "for (i = 0; i < ($I)n; i++)", "(int)i")] * 3,
    *[Header("", "for (int i = 0; i < $COUNT; i++)", "i", index="")] * 2,
    Header("", "for (int i = 0; i < n; i++)", "i", index=""),
    Header("int i;", "for (i = 3; i <= 2 * n + 1; i += 2)", "((i - 3) / 2)"),
    Header("$I i;", "for (i = n; i > 0; i--)", "(n - (int)i)"),
    Header("long i = 0;", "while (i < n)", "(int)i", upkeep="i++;"),
    Header("int i = n;", "while (i--)", "(n - 1 - i)"),
    Header("unsigned i = 0;", "do", "(int)i", "while (++i < (unsigned)n);"),
    Header("const int *c;", "for (c = in; c != in + n; c++)", "(int)(c - in)", index="c - in"),
    Header("struct node *c;", "for (c = list_of(n); c; c = c->next)", "c->k", index="!c", takes="stride once cap"),
    Header("int i; int *more = samples(n + 1);", "for (i = 0; i < n && more[i] < 99; i++)", "i", takes="stride cap"),
    Header("struct node *c, *d;", "for (c = list_of(n); c; c = d)", "c->k", "", "d = c->next;", "!c", "once cap"),
)


@dataclass(frozen=True)
class Loop:
    """A generated function. Its loop stands on its second line."""

    pieces: tuple[str, ...]  # their names
    subject: str
    reference: str
    trips: int
    width: int
    outputs: tuple[tuple[Output, str], ...]  # each with its type
    takes: frozenset[str]  # the strategies that must be offered
    counted: bool  # its header gives the number of iterations


def generate(random: Random, name: str) -> Loop:
    header, trips, width = random.choice(HEADERS), random.randint(1, MOST_TRIPS), random.randint(1, 6)
    chosen = random.sample(sorted(PLAIN.items()), random.choice((1, 1, 2, 2, 3)))
    is_plain = random.random() < 0.75
    if not is_plain:  # in a list the iteration's number is data, so a triangle's rows would move with the work
        chosen[-1] = random.choice(
            [each for each in HAZARDS.items() if each[0] != "triangle" or "->" not in header.number]
        )
    if random.random() < 0.15:
        chosen.append(("exit", Piece("", random.choice(EXITS))))
    random.shuffle(chosen)
    if not header.upkeep and random.random() < 0.08:
        chosen.append(("continue", CONTINUE))
    common = {"K": header.number, "V": f"in[{header.number}]", "W": width, "COUNT": trips}
    texts: dict[str, list[str]] = {part: [] for part in ("setup", "work", "upkeep", "carried", "held", "shown")}
    outputs: list[tuple[Output, str]] = []
    for number, (_, piece) in enumerate(chosen):
        values = common | {"T": random.choice(piece.types), "I": random.choice(INTEGERS), "OUT": len(outputs)}
        shown = [_shown(len(outputs) + place, output) for place, output in enumerate(piece.outputs)]
        held = re.sub("«(.*)»", r"(must_compute(@, runs) ? held[@] = \1 : held[@])", piece.held or piece.work)
        parts = vars(piece) | {"held": held, "shown": " ".join(shown)}
        for part, written in texts.items():
            written.append(Template(parts[part]).substitute(values).replace("@", str(number)).translate(_MARKS))
        outputs += [(output, values["T"]) for output in piece.outputs]
    text = {part: " ".join(filter(None, written)) for part, written in texts.items()}
    if header.index and random.random() < 0.5:
        text["shown"] += _shown(len(outputs), Output(header.index))
        outputs.append((Output(header.index), "int"))
    frame = Template(
        f"void {name}(int n) {{ const int *in = samples(n); (void)in; {header.setup} {text['setup']}\n"
        f"    {header.opening} {{\n        $BODY {header.upkeep}\n    }} {header.closing}\n"
        f"    {'done: ' * ('goto' in text['work'])}{text['shown']};\n}}\n"
    )
    by_hand = (
        "int runs = runs_next(); if (!runs && mode == LEAVE) break; "
        f"if (mode == HOLD) {{ {text['held']} }} "
        f"else if (runs) {{ {text['work']} }} "
        f"else {{ if (mode == CARRY) {{ {text['carried']} }} {text['upkeep']} }}"
    )
    index = random.choice(INTEGERS)
    subject, reference = (frame.substitute(common, I=index, BODY=body) for body in (text["work"], by_hand))
    takes = frozenset(header.takes.split() if is_plain else ())
    names = tuple(name for name, _ in chosen)
    return Loop(names, subject, reference, trips, width, tuple(outputs), takes, "drop-last" in header.takes)


def _shown(number: int, output: Output) -> str:
    if output.count:
        return f"SHOW_ARRAY({number}, {output.text}, {output.count});"
    return f"show({number}, {output.text});" if output.text else ""
