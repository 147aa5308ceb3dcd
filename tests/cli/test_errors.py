"""What goes wrong gets a short message with the cause and the fix, and the documented exit status."""

import os
import shutil

import pytest
from support import COUNTED_CONFIG, MEAN_AND_SUM, fingerprint, looppunch, looppunch_json, small_project


@pytest.mark.parametrize(
    ("old", "new", "status", "said"),
    [
        ("cc -O1 main.c", "cc -O1 missing.c", 3, "missing.c"),
        ("cc -O1 main.c -o main -lm", "no-such-builder", 4, "no-such-builder"),
        ("cc -O1 main.c -o main -lm", "true", 3, "compiled no C file"),
        ("./main {input}", "./mian {input}", 3, "the build makes ./main"),
        ("./main {input}", "./main --no-such-file {input}", 3, "exited with status 2"),
        ("clock", "clok", 2, "did you mean clock?"),
        ("a.txt", "c*.txt", 2, "no file"),
        ("[measure]", '[accuracy]\nread = "image"\n[measure]', 2, "cannot be measured"),
    ],
)
def test_a_fault_is_named(tmp_path, old, new, status, said):
    before = fingerprint(small_project(tmp_path, config=COUNTED_CONFIG.replace(old, new)))
    assert said in looppunch(tmp_path, "tune", status=status).stderr
    assert fingerprint(tmp_path) == before


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["tune"], "looppunch init"),
        (["diff"], "choose one"),
        (["diff", "best"], "looppunch tune"),
        (["diff", "abcd1234"], "not `best` or the id"),
        (["diff", "main.c:8=0.5"], "--loop main.c:8=0.5"),
        (["diff", "--loop", "main.c:9=0.5"], "main.c:8"),
        (["diff", "--loop", "main.c:8=stride:0.4"], "1 - 1/n"),
        (["diff", "--loop", "other.c:8=0.5"], "no such file"),
        (["diff", "--loop", "main.c:8=0.5", "--loop", "main.c:8=once"], "named twice"),
        (["generate", "--loop", "main.c:8=0.5", "-o", "."], "never changed"),
        (["tune", "--run", "./main", "--bound", "lots"], "not a number"),
        (["tune", "--run", "./main", "--budget", "soon"], "10m"),
        (["tune", "--paper", "--search", "auto"], "drop one"),
    ],
)
def test_wrong_usage_exits_with_2(tmp_path, arguments, said):
    (tmp_path / "main.c").write_text(MEAN_AND_SUM)
    assert said in looppunch(tmp_path, *arguments, status=2).stderr


def path_without(folder, *missing):
    folder.mkdir()
    for place in reversed(os.environ["PATH"].split(os.pathsep)):
        for name in os.listdir(place) if os.path.isdir(place) else ():
            if not any(word in name for word in missing) and shutil.which(name, path=place):
                (folder / name).unlink(missing_ok=True)
                (folder / name).symlink_to(os.path.join(place, name))
    return {"PATH": str(folder)}


@pytest.mark.parametrize(("tools", "said"), [(("cc", "clang"), "install gcc"), (("valgrind",), "install valgrind")])
def test_a_missing_tool_exits_with_4_and_says_how_to_install_it(tmp_path, tools, said):
    env = path_without(tmp_path / "bin", *tools)
    assert said in looppunch_json(small_project(tmp_path / "project"), "tune", status=4, env=env)["error"]
