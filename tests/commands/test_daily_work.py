"""Trees, diffs and builds of several variants."""

import csv
import shlex
import subprocess

import pytest
from support import COUNTED_CONFIG, LOOPPUNCH, MEAN_AND_SUM, looppunch, looppunch_json, small_project, write


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    """Its training input lies outside the project."""
    home = write(tmp_path_factory.mktemp("daily"), {"far.txt": "0.1\n"})
    root = small_project(home / "project", config=COUNTED_CONFIG.replace("a.txt", "../far.txt"))
    return root, looppunch_json(root, "tune", "--paper", "--search", "exhaustive", "--max-loops", "1")


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_the_front_is_written_with_an_index_and_a_diff_leads_from_one_tree_to_another(tuned):
    root, result = tuned
    made, folder = looppunch_json(root, "generate", "--front", "-o", "../front"), root.parent / "front"
    index = rows(folder / "index.csv")
    assert {row["id"] for row in index} == set(made["trees"]) == set(result["front"])
    assert [float(row["speedup"]) for row in index] == sorted(
        each["speedup"] for each in result["variants"] if each["id"] in result["front"]
    )
    first, last = index[0]["id"], index[-1]["id"]
    assert first != last
    patch = looppunch(root, "diff", first, last).stdout
    subprocess.run(["patch", "-p1"], cwd=folder / first, input=patch, text=True, check=True)
    assert (folder / first / "main.c").read_text() == (folder / last / "main.c").read_text()


def test_a_stat_has_the_tunes_figures_and_invents_none(tuned):
    root, result = tuned
    best = next(each for each in result["variants"] if each["id"] == result["best"])
    (edit,) = looppunch_json(root, "diff", "best", "--stat")["edits"]
    assert (edit["loop"], edit["gain"], edit["error"]) == ("main.c:8", best["speedup"], best["error"])
    (unknown,) = looppunch_json(root, "diff", "--stat", "--loop", "main.c:12=0.9+scale")["edits"]
    assert unknown["gain"] is unknown["error"] is None
    assert "runs 1 iteration in 10" in looppunch(root, "diff", "--stat", "--loop", "main.c:12=0.9").stdout


def test_the_commands_that_show_prints_work_when_pasted(tuned):
    root, _ = tuned
    commands = "\n".join(looppunch_json(root, "show", "best")["commands"])
    assert ".looppunch" not in commands and "looppunch.out" not in commands
    script = f'looppunch() {{ {shlex.join(LOOPPUNCH)} "$@"; }}\n{commands}'
    assert "mean " in subprocess.run(["sh", "-ec", script], cwd=root, capture_output=True, text=True, check=True).stdout


def test_a_sweep_is_crossed_measured_and_written_as_a_table(tuned):
    root, _ = tuned
    looppunch(
        root, "build", "--sweep", "main.c:8=off,0.5", "--sweep", "main.c:12=off,0.5", "--measure", "-o", "../sweep"
    )
    table = {(row["main.c:8 rate"], row["main.c:12"]): row for row in rows(root.parent / "sweep/builds.csv")}
    within = {key: row["within"] for key, row in table.items()}
    assert within == {("0", "stride:0.5"): "0", ("0.5", "off"): "1", ("0.5", "stride:0.5"): "0"}
    assert float(table["0.5", "stride:0.5"]["speedup"]) > float(table["0.5", "off"]["speedup"]) > 1.2


@pytest.mark.parametrize("sweep", ["main.c:8", "main.c:8=off", "main.c:8=0.5,,0.75"])
def test_a_wrong_sweep_is_explained(tmp_path, sweep):
    assert "as in blur.c:42=off," in looppunch(small_project(tmp_path), "build", "--sweep", sweep, status=2).stderr


def test_loops_and_show_say_why_each_other_edit_does_not_fit(tuned, tmp_path):
    assert "so drop-last does what a cap would" in looppunch(tuned[0], "show", "main.c:8").stdout
    source = "void flush(void);\nvoid f(int *out, int n, int k) {\n  for (int i = 0; n - i * i > 0; i++) {\n"
    write(tmp_path, {"a.c": source + "    out[k++] = i;\n    if (k == 8) flush();\n  }\n}\n"})
    [loop] = looppunch_json(tmp_path, "loops")["loops"]
    assert loop["misfits"]["stride"].endswith("would pass (line 5)")
    assert "(line 5)" in looppunch(tmp_path, "loops", "--why").stdout


@pytest.mark.parametrize(
    ("header", "reason"),
    [
        ("for (int r = 1; r < argc; r++)", "it runs one iteration each time"),
        ("int todo = 1; again: while (todo && todo--)", "it averages 0.5 iterations each time"),
    ],
)
def test_a_hot_loop_with_too_few_iterations_says_why_it_was_not_tried(tmp_path, header, reason):
    source = MEAN_AND_SUM.replace("    for (int i = 0; i < 6000;", header + "\nfor (int i = 0; i < 6000;")
    source = source.replace("    printf", "if (argc++ == 2) goto again;\n" * ("again" in header) + "printf")
    root = small_project(tmp_path, source, COUNTED_CONFIG + '[loops]\ninclude = "main.c:12"\n')
    [candidate] = looppunch_json(root, "tune", status=1)["candidates"]
    assert reason in candidate["outcome"]
