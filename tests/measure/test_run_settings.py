"""A run that starts in a subfolder, and one whose result is on stderr."""

import subprocess

import pytest
from support import MEAN_AND_SUM, looppunch, looppunch_json, write

CONFIG = """\
build = "cc -O1 main.c -o main -lm"
run = "../main {input}"
workdir = "my cases"
output = ["stderr", "note.txt"]
inputs.train = "a.txt"
measure.clock = "instructions"
"""
SOURCE = MEAN_AND_SUM.replace(
    "    printf(",
    '    if (!(f = fopen("note.txt", "w")) || fputs("1", f) < 0 || fclose(f) || access("here", 0)) return 3;\n'
    "    fprintf(stderr, ",
).replace("<math.h>", "<math.h>\n#include <unistd.h>")


@pytest.mark.slow
def test_the_run_starts_in_its_folder_and_is_judged_on_stderr(tmp_path):
    write(tmp_path, {"main.c": SOURCE, "looppunch.toml": CONFIG, "a.txt": "0.1", "my cases/here": ""})
    result = looppunch_json(tmp_path, "tune", "--paper")
    assert {each["verdict"] for each in result["variants"]} >= {"ok", "too-inaccurate"}
    line = f"{result['build']} && {result['runs']['a.txt']}"
    assert subprocess.run(line, shell=True, cwd=tmp_path, capture_output=True, check=True).stderr.startswith(b"mean 2.")


def test_a_folder_that_is_missing_or_outside_is_named(tmp_path):
    write(tmp_path, {"main.c": SOURCE, "looppunch.toml": CONFIG, "a.txt": "0.1"})
    assert "workdir: my cases is no folder" in looppunch(tmp_path, "profile", status=3).stderr
    write(tmp_path, {"looppunch.toml": CONFIG.replace("my cases", "a/../..")})
    assert "must be a folder inside" in looppunch(tmp_path, "profile", status=2).stderr


def test_an_accuracy_command_gets_an_inputs_arguments_as_words(tmp_path):
    config = """\
build = "cc -O1 main.c -o main -lm"
run = "./main {input}"
inputs.train = [{ args = "a.txt 'two words'" }]
accuracy.check = '''sh -c 'test "$#:$2" = "3:two words"' check {input} {output}'''
"""
    write(tmp_path, {"main.c": MEAN_AND_SUM, "looppunch.toml": config, "a.txt": "0.1"})
    [built] = looppunch_json(tmp_path, "build", "--loop", "main.c:8=0.5", "--measure")["variants"]
    assert built["within"]


def test_a_folder_that_was_meant_as_its_files_gets_the_glob(tmp_path):
    config = 'build = "cc main.c -o main -lm"\nrun = "./main {input}"\ninputs.train = "data"\n'
    write(tmp_path, {"main.c": MEAN_AND_SUM, "looppunch.toml": config, "data/a.txt": "0.1"})
    assert 'For each of its files, write "data/*"' in looppunch(tmp_path, "profile", status=3).stderr


def test_an_output_may_lie_in_the_folder_that_is_the_input(tmp_path):
    config = """\
build = "cc -O1 main.c -o main -lm"
run = "sh run.sh {input}"
output = "{input}/result.txt"
inputs.train = "data/*"
"""
    files = {"run.sh": './main "$1/a.txt" > "$1/result.txt"', "data/one/a.txt": "0.1", "data/one/result.txt": "old"}
    write(tmp_path, {"main.c": MEAN_AND_SUM, "looppunch.toml": config, **files})
    [built] = looppunch_json(tmp_path, "build", "--loop", "main.c:8=0.5", "--measure")["variants"]
    assert built["error"] > 0 and (tmp_path / "data/one/result.txt").read_text() == "old"
