"""Numbers as programs print them."""

import re
import struct
from math import inf, nan

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from looppunch.driver.quality import numerals, text
from looppunch.driver.quality.output import BadOutput


@pytest.mark.parametrize(
    ("printed", "numbers"),
    [
        ("1e-3 -.5 +2. 1E+5 007", [0.001, -0.5, 2, 1e5, 7]),
        ("0x1.8p1 -0x.8p-1 0xff 0x1p99999", [3, -0.25, 255, inf]),
        ("nan -nan NaN nan(ind) inf -Infinity 1e999", [nan, nan, nan, nan, inf, -inf, inf]),
        ("1.#INF00 -1.#IND 1.5D+03 1.5f", [inf, nan, 1500, 1.5]),
        ("x264 run1 a_1 utf-8 h.264 v1.2 1.2.3 9f86d081: 4", [4]),
        ("info nano inference 4", [4]),
        ("\ufeffResults\r\n-------\r\n1.5\r\n\r\n2.5\r\n", [1.5, 2.5]),
        ("1.5\r2.5\r", [1.5, 2.5]),
        ("1;2\t3|4 5/6", [1, 2, 3, 4, 5, 6]),
        ("1.5,2.5\n3,4", [1.5, 2.5, 3, 4]),
        ("1,2,3", [1, 2, 3]),
        ("[1, 5]", [1, 5]),
        ("x=-1 y:-2.5 a[3]=4", [-1, -2.5, 3, 4]),
        ("3.5ms 5% $4 640x480 m/s2", [3.5, 5, 4, 640, 480]),
        ("-1.000-2.000 1..5", [-1, -2, 1, 5]),
        ("1.5000000-120 0.25+101 -1.0-100.5", [1.5e-120, 0.25e101, -1, -100.5]),
        ("1.5x10^-120 2 * 10**3 1.5Q+02 2.5D10 0.5E 02 10x10^2", [1.5e-120, 2000, 150, 2.5e10, 50, 1000]),
        ("2026-02-01 10:00 7", [7]),
        ("G1 X12.5 Y-3.25 M1.5,2.5L3.5", [12.5, -3.25, 1.5, 2.5, 3.5]),
        ("2026-02-01T10:00:00Z, 1/2/2026, Jan 5, 2026, Fri Jan  1 05:24:53 UTC 2027: 4", [4]),
        ("max 12 2026 mark 3", [12, 2026, 3]),
        ("The answer is 42.", [42]),
        ("値 －１２．５ ٤٠٫٥ २३ 2 m²", [-12.5, 40.5, 23, 2]),
        ("温度12.5度、x264で3回 합계7", [12.5, 3, 7]),
        ("\x1b[1;32m7\x1b[0m \N{MINUS SIGN}2", [7, -2]),
        (b"caf\xe9 3.5 \xb0C", [3.5]),
    ],
)
def test_numbers_are_read_as_programs_print_them(read, printed, numbers):
    assert read(printed) == pytest.approx(numbers, nan_ok=True)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.floats(), min_size=1, max_size=8),
    st.sampled_from([repr, float.hex, "{:.17e}".format, "{:+.17G}".format]),
    st.sampled_from([" ", "\n", ", ", ";", "\t", " run1=", "ms x264: "]),
)
def test_any_double_survives_printing_and_reading(numbers, spell, between):
    between = " " + between if between[0].isalpha() else between
    found = numerals.split(between.join(map(spell, numbers)))[0].tolist()
    assert list(map(repr, found)) == list(map(repr, numbers))


@pytest.mark.parametrize(
    ("printed", "keys", "numbers"),
    [
        ("1,5", {"decimal": ","}, [1.5]),
        ("1,5", {"decimal": "."}, [1, 5]),
        ("1,234", {"thousands": ","}, [1234]),
        ("1,234,567.5", {"thousands": ","}, [1234567.5]),
        ("12,34,567", {"thousands": ","}, [1234567]),
        ("1.234,5", {"thousands": ".", "decimal": ","}, [1234.5]),
        ("1.234.567", {"thousands": ".", "decimal": ","}, [1234567]),
        ("1'234.5", {"thousands": "'"}, [1234.5]),
        ("1\u202f234", {"thousands": " "}, [1234]),
    ],
)
def test_an_ambiguous_numeral_is_refused_until_the_config_settles_it(read, printed, keys, numbers):
    with pytest.raises(BadOutput, match=r'line 2: ".*" is ambiguous.*(decimal|thousands) = '):
        read(f"Title\ntotal {printed}\n")
    assert read(f"Title\ntotal {printed}\n", **keys) == numbers


@pytest.mark.parametrize("mark", [".", "'", "\u00a0", "\u202f"])
def test_a_numeral_with_two_marks_is_refused_until_both_are_named(read, mark):
    printed, thousands = f"total 1{mark}234,5\n", mark.strip() or " "
    for keys in [{"decimal": ","}] + [{"thousands": thousands}] * (mark != "."):
        with pytest.raises(BadOutput, match="is ambiguous"):
            read(printed, **keys)
    assert read(printed, decimal=",", thousands=thousands) == [1234.5]


def test_a_list_in_a_title_does_not_settle_the_commas_below_it(read):
    with pytest.raises(BadOutput, match='line 2: "0,8" is ambiguous'):
        read("channels 1,2,3\n0,8;0,9\n")


LOG = "seed 7\nprice: 10.5 +- 0.1\ntime: 0.31 s\nprice: 11.5 +- 0.2\n"


@pytest.mark.parametrize(
    ("keys", "numbers"),
    [
        ({"pattern": r"price: (\S+)"}, [10.5, 11.5]),
        ({"pattern": r"price: \S+"}, [10.5, 11.5]),
        ({"pattern": "^price"}, [10.5, 0.1, 11.5, 0.2]),
        ({"pattern": [r"(\S+)$", "seed"], "ignore": r"0\.1"}, [7, 0.2]),
        ({"ignore": "time"}, [7, 10.5, 0.1, 11.5, 0.2]),
        ({"ignore": [r"\+- (\S+)", "^seed"]}, [10.5, 0.31, 11.5]),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_pattern_picks_and_ignore_leaves_out(read, keys, numbers, newline):
    assert read(LOG.replace("\n", newline), **keys) == numbers


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        ("", {}, "is empty"),
        ("all done\n", {}, "holds no numbers; print"),
        (LOG, {"pattern": "Price"}, "no numbers that `pattern` picks"),
        (b"P5\n2 2\n255\nabcd", {}, 'set read = "image"'),
        (b".snd" + struct.pack(">5I", 24, 2, 3, 8000, 1) + b"ab", {}, 'set read = "audio"'),
        (np.arange(3), {}, 'set read = "npy"'),
        ("1.5".encode("utf-16"), {}, "UTF-16"),
        (b"1\0\0\x002", {}, 'read = "binary"'),
    ],
)
def test_text_that_cannot_be_read_names_the_fix(read, content, keys, message):
    with pytest.raises(BadOutput, match=re.escape(message)):
        read(content, **keys)


def test_no_number_is_split_between_blocks(read, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK", re.compile(text._BLOCK.pattern.replace("1000000", "50")))
    numbers = [n * 1.001 for n in range(500)]
    assert read("".join(f"{x!r}{' x264 ' if n % 9 else chr(10)}" for n, x in enumerate(numbers))) == numbers
    with pytest.raises(BadOutput, match="line 301"):
        read("1.5\n" * 300 + "1,5\n")


@pytest.mark.parametrize("unit", ["1", "1,", "1.", "a1", "-", "1e", "0x", "1a", "nan(", "1'", " "])
def test_long_runs_of_one_token_do_not_stall_the_scan(read, unit):
    """A scan that backtracks would take hours on these."""
    assert read("x " + unit * 100_000 + " 42", decimal=".")[-1] == 42


def test_an_axis_called_e_is_no_exponent(read):
    assert read("X2.075E2.075 1.5E2.") == [2.075, 2.075, 150]
