"""The life of a merged patch: checked, tuned again, replaced and undone, from the source alone."""

import shutil
import subprocess

import pytest
from support import MEAN_AND_SUM, TESTS, looppunch, looppunch_json, small_project, write


def patch(root, *arguments):
    text = looppunch(root, "diff", *arguments).stdout
    subprocess.run(["git", "apply", "-"], cwd=root, input=text, text=True, check=True)


def change(root, old, new):
    path = root / "main.c"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.slow
def test_a_patch_is_checked_replaced_and_undone(tmp_path):
    root, old, new = small_project(tmp_path), "int main(", "/* Two sums. */\nint main("
    patch(root, "--loop", "main.c:12=0.5+scale")
    change(root, old, new)
    shutil.rmtree(root / "looppunch.out")

    checked = looppunch_json(root, "check", "applied")
    assert checked["holds"] and checked["perforations"] == ["main.c:13=stride:0.5+scale"]
    assert checked["error"] > 0 and checked["speedup"] > 1.03

    tuned = looppunch_json(root, "tune", "--paper", "--max-loops", "1")
    best = next(each for each in tuned["variants"] if each["id"] == tuned["best"])
    patch(root, "best")
    assert "+scale" not in (root / "main.c").read_text()
    assert looppunch_json(root, "check", "applied")["perforations"] == best["perforations"]

    patch(root, "applied", "--reverse")
    assert (root / "main.c").read_text() == MEAN_AND_SUM.replace(old, new)
    assert "selects nothing" in looppunch(root, "check", "applied", status=2).stderr


def test_a_check_measures_the_rate_that_the_file_now_has(tmp_path):
    root = small_project(tmp_path)
    patch(root, "--loop", "main.c:12=stride:1/64")
    change(root, "LOOPPUNCH_SKIP_EVERY_MAIN_12 64", "LOOPPUNCH_SKIP_EVERY_MAIN_12 2")
    checked = looppunch_json(root, "check", "applied", status=1)
    assert checked["perforations"] == ["main.c:12=stride:0.5"] and checked["verdict"] == "too-inaccurate"


def test_without_a_config_a_new_edit_replaces_the_old(tmp_path):
    root = write(tmp_path, {"main.c": MEAN_AND_SUM})
    alone = looppunch(root, "diff", "--loop", "main.c:8=0.75").stdout
    patch(root, "--loop", "main.c:12=0.5")
    assert "set aside" in looppunch(root, "loops").stderr
    patch(root, "--loop", "main.c:8=0.75")
    assert looppunch(root, "diff", "applied").stdout == alone
    assert not (root / "looppunch.out").exists()


def test_edits_of_the_first_release_are_never_stacked_on(tmp_path):
    root = write(tmp_path, {"main.c": (TESTS / "rewriter/emit/first_release.c").read_bytes()})
    for command in (["loops"], ["diff", "applied", "--reverse"]):
        assert "first release" in looppunch(root, *command, status=2).stderr
