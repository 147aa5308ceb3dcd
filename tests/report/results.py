"""Results and stores made by hand, in the shape that `auto` leaves them."""

import io
from contextlib import closing

from PIL import Image

from looppunch.driver.model.result import Candidate, Contribution, Cost, Result, Step, TestFigures, Variant
from looppunch.driver.storage.output_dir import OutputDir
from looppunch.driver.storage.store import Store
from looppunch.driver.storage.variants import SavedLoop, SavedVariant
from looppunch.rewriter.emit.patch import unified_diff

HOSTILE = (
    "=cmd|' /C calc'!A0 </script><img src=x onerror=alert(1)> [link](http://example.org) **bold** `tick` ``` "
    "[red]rich[/red] \x1b[31m\x9b2J\x07\u202e\n# title | &amp; {{7*7}} www.example.org"
)
CONTROLS = "\x1b\x9b\x07\u202e"
BEST, FIRST, OVER, LEAKY, RISKY = "b0000001", "a0000001", "a0000002", "c0000001", "d0000001"


def variant(name, specs, verdict, error=None, speedup=None, **more):
    timed = {"speedup": speedup, "speedup_low": speedup * 0.95, "speedup_high": speedup * 1.05} if speedup else {}
    errors = {"errors": {"a.txt": error / 2, "b.txt": error * 1.5}, "worst_error": error * 1.5} if error else {}
    return Variant(**{"id": name, "perforations": specs, "verdict": verdict, "error": error, **timed, **errors, **more})


def result(file="a.c", words="Invalid read of size 4", **more):
    """`file` and `words` stand wherever the user's names and a program's output can."""
    one, two, three = (f"{file}:{line}" for line in (10, 20, 30))
    held = TestFigures(error=0.06, worst_error=0.06, errors={"t.txt": 0.06}, speedup=2.9, holds=True)
    failed = TestFigures(error=0.12, worst_error=0.12, errors={"t.txt": 0.12}, holds=False, reason=words)
    samples = {"a.txt": [(2, 1), (2, 1), (2, 1), (2, 1), (2, 50)], "b.txt": [(4, 1), (4, 1)]}
    first, second = f"{one}=stride:0.5+fill", f"{two}=drop-last:0.25"
    variants = [
        variant(BEST, [first, second], "ok", 0.05, 3, score=0.8, test=held, checker="valgrind", samples=samples),
        variant(FIRST, [first], "ok", 0.02, 1.8, score=0.79),
        variant(RISKY, [f"{one}=stride:0.75+fill", second], "ok", 0.09, 4, score=0.19, test=failed),
        variant(LEAKY, [first, f"{three}=cap:7"], "memory-error", 0.03, 2.2, reason=f"{words} on a.txt", detail=words),
        variant(OVER, [first, f"{two}=once"], "too-inaccurate", 0.4, reason=words),
    ]
    fields = {
        "bound": 0.1,
        "error_bound": 0.1,
        "search": "auto",
        "candidates": [
            Candidate(loop=one, function=words, share=0.7, outcome="in the best variant"),
            Candidate(loop=two, function="g", share=0.2, outcome="in the best variant"),
            Candidate(loop=three, function="h", share=0.1, outcome=f"memory-error: {words}"),
        ],
        "variants": variants,
        "front": [RISKY, BEST, FIRST],
        "best": BEST,
        "cost": Cost(seconds=3, builds=4, runs=5, valgrind_runs=1),
        "clock": "cpu",
        "project": file,
        "host": "secret-host (Some CPU)",
        "build": "make",
        "runs": {name: f"MODE='a b' ./program {name}" for name in ("a.txt", "b.txt", "t.txt")},
        "train_inputs": ["a.txt", "b.txt"],
        "test_inputs": ["t.txt"],
        "steps": [
            Step(action="kept", perforation=first, variant=FIRST),
            Step(action="dropped", perforation=f"{three}=cap:7", variant=LEAKY, reason=words),
            Step(action="kept", perforation=second, variant=BEST),
        ],
        "contributions": [Contribution(perforation=second, error_without=0.02, work_gain=1.5, speedup_without=1.8)],
        "warnings": [words],
    }
    return Result(**fields | more)


def keep(root, result, source=""):
    """Stores it as a tune would. Each variant's diff names that variant."""
    documents = [("result", f"{result.search} {result.bound}", result.to_json().encode())]
    for each in (variant for bound in (result, *result.also) for variant in bound.variants):
        loops = [SavedLoop(spec=spec, function=None, anchor="") for spec in each.perforations]
        edited = f"for (;;) {{ /* edit for {each.id} */\n{source}\n}}\n".encode()
        documents += [
            ("variant", each.id, SavedVariant(id=each.id, bound=result.bound, loops=loops).model_dump_json().encode()),
            ("diff", each.id, unified_diff({"a.c": b"for (;;) {\n}\n"}, {"a.c": edited})),
        ]
    for width, title in enumerate(("original", "variant", "difference"), 1):
        Image.new("L", (width, 1)).save(image := io.BytesIO(), "PNG")
        documents.append((f"picture/{title}", BEST, image.getvalue()))
    put(root, documents)
    return root


def put(root, documents):
    OutputDir.of(root).create()
    with closing(Store(OutputDir.of(root).store)) as store:
        store.put_documents(documents)
