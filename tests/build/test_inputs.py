"""Splitting inputs, and deriving more from pictures and sounds."""

import numpy as np
import pytest
import soundfile
from PIL import Image
from support import best_of, looppunch_json, write

from looppunch.driver.base.errors import UsageError
from looppunch.driver.build.derived import derive_inputs
from looppunch.driver.build.inputs import find_inputs, fresh_inputs
from looppunch.driver.model.config import Inputs


def split(root, **listed):
    return [{(root / each.name).read_text() for each in side} for side in find_inputs(root, Inputs(**listed))]


def test_all_is_split_in_halves_by_content_and_not_by_name(tmp_path):
    write(tmp_path, {f"a/{n}": str(n) for n in range(50)} | {f"b/{n * 7 % 50}.dat": str(n) for n in range(50)})
    train, test = split(tmp_path, all="a/*")
    assert (len(train), len(test), train & test) == (25, 25, set())
    assert split(tmp_path, all="b/*") == [train, test]
    more = split(write(tmp_path, {"a/new": "new"}), all="a/*")
    assert len(more[0] - train - {"new"}) + len(more[1] - test - {"new"}) <= 1


def test_copies_stay_on_one_side_and_count_once(tmp_path):
    write(tmp_path, {f"{n}-{copy}": str(n) for n in range(6) for copy in "ab"})
    train, test = find_inputs(tmp_path, Inputs(all="*"))
    assert {each.content for each in train}.isdisjoint(each.content for each in test)
    assert (len(test), len(fresh_inputs(test, train))) == (6, 3)
    train, test = find_inputs(tmp_path, Inputs(train="0-a", test=["0-b", "1-a"]))
    assert [each.name for each in fresh_inputs(test, train)] == ["1-a"]


def test_train_and_test_keep_their_inputs_beside_all(tmp_path):
    write(tmp_path, {str(n): str(n) for n in range(6)})
    train, test = split(tmp_path, all="*", train="0", test="1")
    assert ("0" in train, "1" in test, len(train), len(test)) == (True, True, 3, 3)
    with pytest.raises(UsageError, match="none is left to train on"):
        split(tmp_path, all="1", test="1")


def derived(root, name):
    made = derive_inputs(root, find_inputs(root, Inputs(train=name))[0])
    return {each.name.split("/")[-2].partition("-")[2]: root / each.name for each in made}


@pytest.mark.parametrize(("name", "mode"), [("a.ppm", "RGB"), ("a.PNG", "RGBA"), ("a.pgm", "L"), ("a.jpg", "RGB")])
def test_a_picture_gives_pictures_of_its_own_format(tmp_path, name, mode):
    pixels = np.random.default_rng(0).integers(0, 256, (48, 64, 4), np.uint8)
    Image.fromarray(pixels).convert(mode).save(tmp_path / name)
    made = {kind: Image.open(path) for kind, path in derived(tmp_path, name).items()}
    assert {(each.format, each.mode) for each in made.values()} == {(Image.open(tmp_path / name).format, mode)}
    assert (made["zoomed-1"].size, made["odd-size"].size) == ((64, 48), (57, 43))
    assert ("channels-gbr" in made, "mirrored" in made) == (mode != "L", True)


@pytest.mark.parametrize(("name", "subtype"), [("a.wav", "PCM_16"), ("a.flac", "PCM_24"), ("a.wav", "FLOAT")])
def test_a_sound_gives_sounds_with_a_silent_channel(tmp_path, name, subtype):
    soundfile.write(tmp_path / name, np.random.default_rng(0).uniform(-1, 1, (900, 2)), 8000, subtype)
    made, (samples, _) = derived(tmp_path, name), soundfile.read(tmp_path / name)
    assert {soundfile.info(path).subtype for path in made.values()} == {subtype}
    assert np.array_equal(soundfile.read(made["channel-1-silent"])[0], samples * [0, 1])
    assert soundfile.info(made["odd-length"]).frames % 2


@pytest.mark.parametrize("content", [b"", b"12 13\n", b"P6\n9 9\n255\nshort", b"RIFF\0\0\0\0WAVE"])
def test_other_files_give_nothing(tmp_path, content):
    assert not derived(write(tmp_path, {"a.ppm": content}), "a.ppm")


# It prints the brightest of a picture's three channels, and rejects odd sizes. Red is the brightest of the given one.
BRIGHTEST = """\
#include <math.h>
#include <stdio.h>
int main(int argc, char **argv) {
    static unsigned char rgb[64 * 64 * 3];
    FILE *file = fopen(argv[argc - 1], "rb");
    int w, h;
    double most = 0;
    if (fscanf(file, "P6 %d %d 255%*c", &w, &h) != 2 || w % 2 || !fread(rgb, 3, w * h, file) || fclose(file)) return 1;
    for (int c = 0; c < 3; c++) {
        double sum = 0;
        for (int i = 0; i < w * h; i++) sum += pow(rgb[3 * i + c], 1.01);
        most = fmax(most, sum);
    }
    return printf("%f\\n", most) < 0;
}
"""
CONFIG = """\
build = "cc -O1 main.c -o main -lm"
run = "./main {input}"
measure.clock = "instructions"
loops.include = "main.c:9"
inputs.train = "a.ppm"
"""


def test_a_derived_input_rules_out_an_edit_that_skips_a_channel(tmp_path):
    Image.new("RGB", (64, 64), (200, 50, 20)).save(tmp_path / "a.ppm")
    write(tmp_path, {"main.c": BRIGHTEST, "looppunch.toml": CONFIG + "inputs.derive = false\n"})
    assert best_of(looppunch_json(tmp_path, "tune"))["error"] == 0
    result = looppunch_json(write(tmp_path, {"looppunch.toml": CONFIG}), "tune", status=1)
    assert [name.split("/")[-2][7:] for name in result["derived_inputs"]] == ["channels-brg", "channels-gbr"]
    assert any("channels-gbr/a.ppm is" in each["reason"] for each in result["variants"])


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("in/a", {"args": "a"}),
        ({"args": "-n 3 a"}, {"args": "-n 3 ../in/./a"}),
        ({"args": "--from=a b"}, {"args": "--from=copy b"}),
    ],
)
def test_a_training_file_is_not_fresh_under_another_name_among_arguments(tmp_path, train, test):
    write(tmp_path, {"in/a": "1", "in/copy": "1", "in/b": "2"})
    seen, held = find_inputs(tmp_path, Inputs(train=[train], test=[test, {"args": "-n 4 a"}, {"args": "b"}]), "in")
    assert [each.name for each in fresh_inputs(held, seen)] == ["-n 4 a", "b"]
