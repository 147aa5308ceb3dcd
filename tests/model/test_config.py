"""A config saved in any usual way means the same, and a mistake names the file, the key and the likely intent."""

import pytest

from looppunch.driver.base.errors import UsageError
from looppunch.driver.model.config import load_config

CLEAN = 'build = "make"\nrun = "./blur {input}"\n\n[inputs]\ntrain = ["a.pgm"]\n\n[accuracy]\nbound = 0.05\n'


def load(root, text):
    (root / "looppunch.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_config(root)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN.replace("\n", " \t\r\n").rstrip(),
        CLEAN.replace('["a.pgm"]', '"a.pgm"'),
        CLEAN.replace("0.05", '"5%"'),
        CLEAN + "# " + "a." * 99,
    ],
)
def test_another_spelling_gives_the_same_config(tmp_path, text):
    assert load(tmp_path, text) == load(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("build", "biuld", "biuld is not a key; did you mean build?"),
        ("[inputs]", "[input]", "did you mean inputs?"),
        ('build = "make"', "", 'add build = "make"'),
        ("bound = 0.05", 'output = "o"', "output belongs above the first [table]"),
        ("bound = 0.05", 'clock = "cpu"', "clock belongs under [measure]"),
        ("bound = 0.05", '[measure]\nclock = "instruction"', "did you mean 'instructions'?"),
        ("0.05", "5%", "0.10 for 10%"),
        ("0.05", "0,05", "with a point"),
        ("0.05", ".05", "0.5, not .5"),
        ("0.05", "5", "write 0.05"),
        ('"make"', "make", 'needs "quotes"'),
        ('"make"', "“make”", "straight quotes"),
        ('"make"', '["make", "all"]', "build: it should be one string"),
        ('build = "make"', 'build: "make"', "key = value"),
        ('"a.pgm"', "3.5, true", "inputs.train"),
        ('"a.pgm"', '"data\\\\a.pgm", "data\\x.pgm"', "Use / in paths"),
        ("{input}", "{inptu}", "did you mean {input}?"),
        ("{input}", "{input} {output}", 'output = "out.pgm"'),
        ("{input}", "< {input}", 'stdin = "{input}"'),
        ("{input}", "{input} >out.txt", "there is no shell"),
        ("./blur", "N=1 ./blur", "[env]"),
        (" {input}", "", "never used"),
        ("[inputs]", "[inputs]\n[inputs]", "twice"),
        ("0.05", '0.1\nread = "image"\nmetric = "psnr"\nagainst = "input"\nloss = 2', "keep one"),
        ('"make"', '"make\xa0all"', "build: it holds the character no-break space"),
        ("{input}", "\u2013q {input}", "run: it holds the character en dash"),
        ("bound", "a." * 17 + "b", "more than 16 dotted parts"),
        ("[inputs]", "[" + "'#' . " * 17 + "b]", "more than 16 dotted parts"),
        ("0.05", "{" + '"\\"".' * 17 + "b = 1}", "more than 16 dotted parts"),
        pytest.param("0.05", "1" * 5000, "too many digits", id="digits"),
        pytest.param("0.05", "0.05" + " " * 1_000_000, "over 1,000,000 characters", id="long"),
    ],
)
def test_a_mistake_is_explained(tmp_path, old, new, said):
    with pytest.raises(UsageError) as caught:
        load(tmp_path, CLEAN.replace(old, new))
    assert str(caught.value).startswith("looppunch.toml")
    assert said in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_another_encoding_is_named(tmp_path, encoding):
    with pytest.raises(UsageError, match="UTF-8"):
        load(tmp_path, (CLEAN + "# café\n").encode(encoding))
