"""CSV columns and JSON paths."""

import re
from math import inf, nan

import numpy as np
import pytest

from looppunch.driver.quality.output import BadOutput

CSV = "kind,unit price,n\ncall,10.5,3\nx264 put,-0.25,12\n"


@pytest.mark.parametrize(
    "saved",
    [
        CSV,
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace(",", ";"),
        CSV.replace(",", "\t"),
        CSV.replace(",", " | "),
        CSV.replace(",", ", "),
        CSV.replace("\n", ",,\n,,,,\n"),
        CSV.replace("unit price", "Unit_Price"),
        CSV.replace("10.5", "$10.5").replace("call", '"a,\nb"'),
        CSV.replace(",", " | ").replace("call", '"a;b"').replace("x264 put", '"c,d"'),
        "Prices for 2024\n\n" + CSV + "Printed by version 2\n",
        "# a comment, 1, 2\n" + CSV,
        CSV.replace("n\n", "n\n,m/s2,\n", 1),
        "# kind unit_price n\ncall    10.5  3\nput   -0.25 12\n",
        '"kind","unit price","n"\n"call","10.5","3"\n"put","-.25","12"',
    ],
)
def test_a_table_reads_the_same_however_it_is_saved(read, saved):
    assert read(saved, columns=["unit price", "n"]) == [[10.5, 3], [-0.25, 12]]
    assert read(saved, read="csv") == [[10.5, 3], [-0.25, 12]]


def test_columns_go_by_position_from_either_end(read):
    assert read("1.5,2,3\n4.5,5,6\n", columns=[-1, 1]) == [[3, 1.5], [6, 4.5]]


def test_marks_inside_numbers_are_read_once_named(read):
    assert read("a;b\n1.234,5;2,5\n", read="csv", decimal=",", thousands=".") == [[1234.5, 2.5]]
    assert read("price\n1,5\n2,25\n", read="csv", decimal=",") == [[1.5], [2.25]]
    assert read('a,b\n"1,234.5",2\n', read="csv", thousands=",") == [[1234.5, 2]]
    assert read("a:b\n1:2\n", delimiter=":") == [[1, 2]]


@pytest.mark.parametrize(
    ("content", "columns", "message"),
    [
        (CSV, ["unit prize"], "its header names kind, unit price, n"),
        (CSV, ["kind"], 'no numbers in the column "kind"'),
        (CSV, [4], "no column 4"),
        ("kind,unit price\n", ["unit price"], 'no numbers in the column "unit price"'),
        ("1,2\n", ["a"], "has no header"),
        ("a,a\n1,2\n", ["a"], '2 columns named "a"'),
        ("a;b\n1,5;2\n", [], 'line 2: "1,5" is ambiguous'),
        ("price\n1,5\n", [], 'line 2: "1,5" is ambiguous'),
        ("a,b\n" + "1,2\n" * 200 + "1,234,5\n", [], 'line 202: "1,234,5" is ambiguous'),
        ("a;b\n1 234;2\n", [], 'thousands = " "'),
        ("a,b\n1,2\n3,(7.25)\n", ["b"], 'line 3: "(7.25)" is not one plain number'),
        ("a,b\n1,2\n3,7.25-\n", [], 'line 3: "7.25-" is not one plain number'),
        ("a,b\n1,2\n3,1_2\n", [], 'line 3: "1_2" is not one plain number'),
        ("1,2|3\n4,5|6\n", [], 'Set delimiter = "," or delimiter = "|"'),
    ],
)
def test_a_table_that_cannot_be_read_names_the_cause(read, content, columns, message):
    with pytest.raises(BadOutput, match=re.escape(message)):
        read(content, read="csv", columns=columns)


def test_long_and_ragged_tables_keep_their_columns(read):
    rows = [[n, n / 2, nan] for n in range(600)] + [[1, nan, 3], [4, 5, nan]]
    content = "a,b,c\n" + "".join(f"{n},{n / 2}\n" for n in range(600)) + "# note\n1,,3\n4,５ kg\n"
    assert np.array_equal(read(content, read="csv"), rows, equal_nan=True)


@pytest.mark.parametrize(
    ("form", "keys"),
    [
        ("a,b\n{},\n,{}\n", {"read": "csv"}),
        ("a,b\n{},NA\n-,{}\n", {"columns": ["a", "b"]}),
        ("[{}, null, null, {}]", {"read": "json"}),
    ],
)
def test_missing_values_do_not_dilute_the_error(error, form, keys):
    assert error(form.format(5, 3), form.format(2.5, 1.5), **keys) == 0.5


def test_a_column_of_dates_is_not_a_column_of_numbers(read):
    assert read("day,x\n2024-01-02,1\n2024-01-03,2\n", read="csv") == [[1], [2]]


def test_a_cell_that_a_variant_leaves_empty_is_a_bad_output(error):
    with pytest.raises(BadOutput, match="nan at line 3, column unit price"):
        error(CSV, CSV.replace("-0.25", ""), read="csv")


def test_colour_codes_and_another_delimiter_within_a_cell_hide_no_column(read):
    assert read("t,x,flags\n0.1,\x1b[32m5\x1b[0m,1|4\n0.2,6,2|4\n", read="csv") == [[0.1, 5], [0.2, 6]]


JSON = '{"name": "run1", "ok": true, "time": 9, "runs": [{"price": 1.5, "n": 3}, {"price": "2.5", "unit cost": 4}]}'


@pytest.mark.parametrize(
    ("keys", "numbers"),
    [
        ({}, [3, 1.5, 2.5, 4, 9]),
        ({"ignore": "^(time|n)$"}, [1.5, 2.5, 4]),
        ({"path": "$.runs[*].price"}, [1.5, 2.5]),
        ({"path": "$..price"}, [1.5, 2.5]),
        ({"path": "runs[0]"}, [3, 1.5]),
        ({"path": ["time", 'runs[-1]["unit cost"]']}, [9, 4]),
    ],
)
def test_json_paths_pick_numbers(read, keys, numbers):
    assert read(JSON, read="json", **keys) == numbers


def test_json_lines_and_the_special_values_of_printf_are_read(read):
    lines = '{"x": 1, "s": "nan inf"}\r\n{"x": -nan}\n{"x": inf}\n{"x": null}\n'
    assert read(lines, path="x") == pytest.approx([1, nan, inf, nan], nan_ok=True)


@pytest.mark.parametrize(
    ("form", "path"),
    [
        ("[[%d, %d], [%d, %d]]", "$"),
        ("[[%d, %d], [%d, %d]]", "$[*][*]"),
        ('{"a": [{"id": %d}, {"id": %d}], "b": [{"id": %d}, {"id": %d}]}', "$..id"),
    ],
)
def test_each_innermost_list_of_json_is_a_row(error, form, path):
    assert error(form % (1, 2, 3, 4), form % (1, 3, 2, 4), path=path, metric="top-k") == 0.5


def test_the_order_of_keys_does_not_matter(error):
    assert error('{"a": 1, "b": 2}', '{"b": 2, "a": 1}', read="json") == 0


@pytest.mark.parametrize(
    ("content", "path", "message"),
    [
        (JSON, "price", 'nothing at the path "price"; it starts {"name"'),
        ('{"a": {"x": 1, "x": 2}}', "a", 'the key "x" twice'),
        (JSON, "name", "holds no numbers under `path`"),
        ('{"a": [1,\n2', "a", "line 2 column 2"),
        ("[" * 300 + "1" + "]" * 300, "$..*", "more than 200 levels"),
        ("[" * 100_000, "$", "more than 200 levels"),
    ],
    ids=["wrong path", "key twice", "no number", "cut short", "deep", "very deep"],
)
def test_json_that_cannot_be_read_names_the_cause(read, content, path, message):
    with pytest.raises(BadOutput, match=re.escape(message)):
        read(content, path=path)


NESTED = '{"item": {"price": 1, "item": {"price": 2}}, "unit cost": 3, "2nd": [4, 5, 6], "0": 7, "a/b.c": {"in": 8}}'


@pytest.mark.parametrize(
    ("path", "numbers"),
    [
        ("$..item.price", [2, 1]),
        ("$..item", [2, 1]),
        ("$..*", [7, 4, 5, 6, 8, 2, 1, 3]),
        ("unit cost", [3]),
        ("$.0", [7]),
        ("$..[0]", [4]),
        ("2nd.[1]", [5]),
        ("2nd[1:]", [5, 6]),
        ("$['a/b.c'].in", [8]),
    ],
)
def test_a_json_path_finds_each_number_once_at_any_depth_and_under_any_key(read, path, numbers):
    assert read(NESTED, path=path) == numbers


@pytest.mark.parametrize("path", ["$.a[?@.b > 1]", "$.a[", "$.a[x]", "$.a."])
def test_a_json_path_with_a_filter_or_a_mistake_is_refused(read, path):
    with pytest.raises(ValueError, match="not a JSON path without filters"):
        read(NESTED, path=path)


@pytest.mark.parametrize(
    ("content", "column"),
    [
        ("name,price,qty\nSmith, J,10.5,3\nRome,12.5,4\n", "price"),
        ("name price qty\nNew York 10.5 3\nRome 12.5 4\n", "price"),
        ('"a" "b"\n"1" 1.5 20\n', "b"),
        ("Time (s)  Temp  Pressure\n1 20.5 990\n", "Temp"),
        ("Rome 12.5\nNew York 10.5\n", 2),
        ("1,2,3.5\n4,5.5\n", -1),
    ],
)
def test_a_row_in_which_a_chosen_column_may_have_shifted_is_refused(read, content, column):
    with pytest.raises(BadOutput, match=r"line \d has \d cells, not \d, so `columns` is ambiguous"):
        read(content, columns=[column])


@pytest.mark.parametrize("first", ["#N/A", "#1", "#ff0000"])
def test_a_cell_that_starts_with_a_hash_is_no_comment(read, first):
    assert read(f"a,v\n{first},5\n# so far, 5\n1,2,\n", columns="v") == [[5], [2]]


@pytest.mark.parametrize("cell", ["2,075E+00", "20 750.00", "1'234"])
def test_a_table_with_only_ambiguous_numerals_names_one(read, cell):
    with pytest.raises(BadOutput, match=r'line 2: ".*" is ambiguous'):
        read(f"id;v\na;{cell}\n", read="csv")
