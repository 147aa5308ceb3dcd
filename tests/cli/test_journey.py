"""From tune to a tree that the project's own build builds."""

import subprocess

import pytest
from support import fingerprint, looppunch, looppunch_json, small_project, verdicts


def output_of(tree, *flags):
    subprocess.run(["cc", "-O1", *flags, "main.c", "-o", "../program", "-lm"], cwd=tree, check=True)
    printed = subprocess.run(["../program", "b.txt"], cwd=tree, check=True, capture_output=True, text=True).stdout
    return [float(word) for word in printed.split()[1::2]]


@pytest.mark.slow
def test_tune_diff_generate_and_build_agree_and_leave_the_tree_alone(tmp_path):
    root = small_project(tmp_path / "project")
    before = fingerprint(root)
    printed = looppunch(root, "tune", "--paper").stdout
    assert "too-inaccurate" in printed
    assert "looppunch generate best" in printed

    result = looppunch_json(root, "tune", "--paper")
    assert result["cost"]["valgrind_runs"] == 0 < result["cost"]["runs"]  # only the winner's figures are taken anew
    assert [each["loop"] for each in result["candidates"]] == ["main.c:8", "main.c:12"]
    best = next(each for each in result["variants"] if each["id"] == result["best"])
    assert best["perforations"] == ["main.c:8=stride:0.75"]
    assert verdicts(result)["main.c:8=once"] == "too-inaccurate"
    assert not best["screened"]

    looppunch(root, "generate", "best", "-o", tmp_path / "fast")
    exact, fast = output_of(root), output_of(tmp_path / "fast")
    assert sum(abs(1 - f / e) for f, e in zip(fast, exact, strict=True)) / 2 == pytest.approx(best["test"]["error"])
    assert fast != exact == output_of(tmp_path / "fast", "-DLOOPPUNCH_OFF")

    patched = small_project(tmp_path / "patched")
    subprocess.run(
        ["patch", "-p1"], cwd=patched, input=looppunch(root, "diff", best["id"]).stdout, text=True, check=True
    )
    assert (patched / "main.c").read_bytes() == (tmp_path / "fast/main.c").read_bytes()

    built = looppunch_json(root, "build", "--front", "--all", "-o", tmp_path / "batch")["variants"]
    assert len(built) == 8
    binary = tmp_path / "batch" / next(each for each in built if each["id"] == best["id"])["binaries"][0]
    assert f"{fast[0]:.9f}" in subprocess.run([binary, "b.txt"], cwd=root, capture_output=True, text=True).stdout
    assert fingerprint(root) == before
