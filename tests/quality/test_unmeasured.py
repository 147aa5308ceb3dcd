"""What no measure reads must not change, and labels do not dilute the mean."""

import gzip
import json
import re
import tomllib
from dataclasses import replace

import numpy as np
import pytest

from looppunch import check
from looppunch.driver.guess.accuracy import propose


@pytest.fixture
def change(judge, output):
    """The reason why the last run is refused beside the original's runs before it, or None."""

    def run(content):
        files = content if isinstance(content, dict) else {"out": content}
        made = output({"out": "1", "stderr": ""} | files, stdout=files.get("stdout", ""))
        paths = {name: made.file(name) for name in made.names if name != "stdout"}
        result, stderr = paths.pop("out"), paths.pop("stderr")
        return replace(made, files=(result,), names=("out",), stderr=stderr, others=tuple(paths.items()))

    def refused(*contents, **table):
        *originals, variant = map(run, contents)
        return judge(**table).unmeasured_change(originals, variant)

    return refused


@pytest.mark.parametrize(
    ("original", "variant", "keys", "shown"),
    [
        ("stress 103 MPa: UNSAFE", "stress 98 MPa: safe", {}, 'MPa: safe" on line 1, where the original has "stress #'),
        ("took 3.5ms\n", "took 3.4us\n", {}, "us"),
        ("G1 X10 F1.5", "G1 X5 F1.5", {}, "X5"),
        ("1 2\n3\n", "1\n2 3\n", {}, "line 1"),
        ("sum 1.5\n", "sum 1.5\nwarning: gave up\n", {}, "gave up"),
        ("due 2026-02-01 5.5", "due 2026-03-01 5.5", {}, "2026-03-01"),
        ("n,x,kind\n1,2.5,cat\n", "n,x,kind\n1,2.4,dog\n", {"read": "csv"}, 'dog" on line 2'),
        ("a,b\n1,2\n3,ca.7\n", "a,b\n1,2\n3,ca.3\n", {"columns": "b"}, "ca.3"),
        ("a,b\n1,2.5\nmean is 4.4\n", "a,b\n1,2.5\nmean is 2.2\n", {"read": "csv"}, "2.2"),
        ("a,b\n1,2 kg\n", "a,b\n1,2 g\n", {"read": "csv"}, "kg"),
        ('{"x": 1, "ok": true}', '{"x": 1, "ok": false}', {"read": "json"}, "$.ok: false"),
        ('{"a": 1, "b": 2}', '{"a": 1, "c": 2}', {"read": "json"}, "$.c"),
        ('{"x": [[1, 2], [3]]}', '{"x": [[1], [2, 3]]}', {"read": "json"}, "$.x"),
        (b"P5 1 1 255\n\x80mean 5", b"P5 1 1 255\n\x80mean 9", {"read": "image"}, "mean 9"),
        (b"P5 1 1 200\n\x64", b"P5 1 1 100\n\x32", {"read": "image"}, "maxval 100"),
        (b"P5\n# mean 5\n1 1 255\n\x80", b"P5\n# mean 9\n1 1 255\n\x80", {"read": "image"}, "mean 9"),
        (b"5.5 \xb0C", b"5.5 \xb5C", {}, "line 1"),
        ({"paths.csv": "0,5.1\n1,5.2\n"}, {"paths.csv": "0,5.1\n"}, {}, "paths.csv has nothing"),
        ({"a[1].bin": b"\0\1"}, {"a[1].bin": b"\0\2"}, {}, "a[1].bin has"),
        ({"mesh": "1"}, {}, {}, "mesh was not written"),
        ({}, {"crash.log": "1"}, {}, "crash.log is new"),
        ({}, {"stderr": "error: did not converge"}, {}, 'stderr gains the message "error: did not converge"'),
        ({"stdout": "pass 1 ok\n"}, {"stdout": "pass 1 failed\n"}, {}, "stdout gains"),
        ({"stdout": b"\0\1"}, {"stdout": b"\0\2"}, {}, "stdout has"),
    ],
)
def test_a_change_that_no_measure_reads_is_shown_with_a_line_that_excuses_it(change, original, variant, keys, shown):
    reason = change(original, original, variant, **keys)
    assert shown in reason
    fix = tomllib.loads(re.search(r"put (\w+ = .*) in \[accuracy\]$", reason)[1])
    assert change(original, variant, **keys, **fix) is None


@pytest.mark.parametrize(
    ("contents", "keys"),
    [
        (["x =  9.5,   y = 1", "x = 10.25, y = -1\n"], {}),
        (["-1.0 2.0", "-1.0-2.0"], {}),
        (["price 5 good\nnote: a", "price 6 bad\nnote: b"], {"pattern": r"price (\S+)"}),
        (["x,kind\n1.5,cat\n", "x,kind\n1.4,dog\n"], {"columns": "x"}),
        (['{"x": 1, "s": "a"}', '{"s": "b", "x": 2}'], {"path": "x"}),
        (["5 a", "55 b"], {"read": "size"}),
        ([f"at Fri Jan 01 {time} 2027: 5" for time in ("05:24:53", "05:24:54", "06:00:00")], {}),
        ([f"tmp {name} gives 5" for name in ("xa", "qb", "zz")], {}),
        ([{"log": f"a,{t}\nb,7\n"} for t in (1.1, 1.2, 0.3)], {}),
        ([{"side.gz": gzip.compress(b"same", mtime=time)} for time in (1, 2, 70_000)], {}),
        ([{f"tmp{name}": "1"} for name in "abc"], {}),
        ([{"log": text} for text in ("a\nb\n", "b\na\n", "a\nb")], {}),
        ([{"stderr": "step 1: 5 ms\nstep 2\n3 passes [###  ]"}, {"stderr": "1 pass [#    ]\rstep 9: 0.5 us"}], {}),
        ([{"stderr": f"using /tmp/{name}"} for name in ("xa", "qb", "zz")], {}),
    ],
)
def test_what_varies_by_itself_or_is_left_out_on_purpose_is_excused(change, contents, keys):
    assert change(*contents, **keys) is None


def test_the_folder_of_a_run_is_no_change(judge, output):
    homes = ["/home/7/work/trial/aaa", "/home/7/work/trial/aab"]
    first, second = (replace(output(f"{home}/in: 5", stdout=f"in {home}.out"), home=home) for home in homes)
    assert judge().unmeasured_change([first], second) is None


def test_what_would_go_unmeasured_or_is_ambiguous_is_named_beforehand(output):
    run = output({"out": "1,5", "paths.csv": "1"}, stdout="mean 5.1")
    proposal = propose(replace(run, files=run.files[:1], names=("out",), others=(("paths.csv", run.files[1]),)))
    assert 'decimal = ","' in proposal.left[0]
    assert 'add "stdout"' in proposal.notes[0] and "may_change = ['paths.csv']" in proposal.notes[1]


def test_json_is_proposed_for_a_bare_list_but_not_for_a_log(output):
    assert propose(output("[[1,2],[3,4]]")).table == {"read": "json"}
    assert propose(output("[1] 2.5 ms")).table == {}


def test_a_part_that_varies_does_not_excuse_the_rest(change):
    assert "mean 4" in change(*({"log": f"mean {m}\ntime {t}\n"} for m, t in ((5, 1), (5, 2), (4, 3))))
    assert "a, 4" in change(*({"log": f"a,{m},{t}\n"} for m, t in ((5, 1), (5, 2), (4, 3))))
    assert '"4"' in change(*({"log": f"{t}\n{m}\n"} for m, t in ((5, 1), (5, 2), (4, 3))))
    assert "safe" in change("05:00:01 9 UNSAFE", "05:00:02 9 UNSAFE", "05:00:03 9 safe")
    assert "byte 32" in change(*({"dump": bytes([t] + [0] * 40 + [m])} for m, t in ((5, 1), (5, 2), (4, 3))))
    assert "disk full" in change(*({"stderr": text} for text in ("using xa", "using qb", "disk full")))


@pytest.mark.parametrize(
    ("row", "keys"),
    [
        ("2026-02-{n:02d},{x}", {}),
        ("{n:02d}/02/2026 12:00:{n:02d} {x}", {}),
        ("Mon, {n} Feb 2026 {x}", {}),
        ("2026 2 {n} {x}", {}),
        ("step {n}\nenergy {x}", {}),
        ("{x} at t={t:.2f}", {}),
        ("{square} {x}", {"metric": "nrmse"}),
        ("{column} {line} {x}", {}),
        ("{name} {x}1", {}),
        ("{x}1 {square}", {}),
        ("G1 Z{t:.2f} X{x}", {}),
        ("{n};name{n};{x}", {"read": "csv"}),
        ('{{"id": {n}, "a": {x}}}', {"read": "json"}),
    ],
)
def test_labels_do_not_dilute_the_error(error, row, keys):
    def table(scale):
        return "\n".join(
            row.format(n=n, name=n**3 % 11, t=n / 3, square=n * n, column=n % 3, line=n // 3, x=scale * (5 + n * 7 % 4))
            for n in range(1, 10)
        )

    assert error(table(1.0), table(0.5), **keys) == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(
    ("form", "keys"),
    [('{{"t": [1, 2, 3, 4], "v": [{}, {}, {}, {}]}}', {"read": "json"}), ("1:{} 2:{} 5:{} 9:{}", {})],
)
def test_labels_within_one_line_do_not_dilute_the_error(error, form, keys):
    assert error(form.format(5, 3, 9, 1), form.format(2.5, 1.5, 4.5, 0.5), **keys) == 0.5


def test_a_column_that_looks_like_labels_counts_once_it_changes(error):
    assert error("10 5\n20 9\n30 4\n", "5 5\n10 9\n15 4\n") == pytest.approx(0.25)


@pytest.mark.slow
def test_a_run_is_held_to_its_other_files_but_not_to_a_time_in_them(tmp_path):
    (tmp_path / "p.c").write_text(
        "#include <stdio.h>\n#include <time.h>\nint main(void) {\n"
        '  FILE *rows = fopen("rows.txt", "w"); struct timespec now; volatile double sum = 0;\n'
        '  timespec_get(&now, TIME_UTC); fprintf(rows, "at %ld\\n", now.tv_nsec);\n'
        '  for (int i = 0; i < 9; i++) fprintf(rows, "row %d\\n", i);\n'
        "  for (int i = 0; i < 9; i++) sum += 1;\n"
        '  return printf("%f\\n", sum) < 0;\n}\n'
    )
    (tmp_path / "looppunch.toml").write_text('build = "cc p.c -o p"\nrun = "./p"\n')
    assert check(loops=["p.c:7=0.5"], root=tmp_path).verdict == "too-inaccurate"
    refused = check(loops=["p.c:6=0.5"], root=tmp_path)
    assert refused.verdict == "bad-output" and 'rows.txt has "row 2" on line 3' in refused.reason


@pytest.mark.parametrize(
    ("original", "variant"), [("1.5,X,\n2.5,,X", "1.5,,X\n2.5,X,"), ("1,Ann Lee,Kim", "1,Ann,Lee Kim")]
)
def test_a_word_must_stay_in_its_cell(change, original, variant):
    assert change(original, variant, read="csv")


@pytest.mark.parametrize(
    ("original", "variant"),
    [("1,,2", "1,2,"), ("#  #\n ## ", "# # \n##  "), ("a:\n  b: 1", "a:\nb: 1"), ("a\n", "a\r\n"), ("\t\v ", "   ")],
)
def test_an_unread_file_that_repeats_must_keep_every_byte(change, original, variant):
    assert change({"side": original}, {"side": original}, {"side": variant})


@pytest.mark.parametrize("form", ['<r t="{}"><v>{}</v></r>', "t={}|r={}", "{};{}"])
def test_a_stamp_excuses_no_other_field_of_its_word(change, form):
    first, second, same, other = ({"side": form.format(*each)} for each in ((1, 5), (2, 5), (3, 5), (3, 9)))
    assert change(first, second, other) and not change(first, second, same)


def test_lines_in_no_fixed_order_may_not_gain_a_message(change):
    runs = {"side": "one\ntwo\n"}, {"side": "two\none\n"}
    assert "ERROR" in change(*runs, {"side": "two\nERROR\none\n"})


@pytest.mark.parametrize(
    ("before", "after"), [("", "E42"), ("", "ERR_503"), ("", "invalid_utf8"), ("PASS_1", "FAIL_1"), ("a ✓", "a ✗")]
)
def test_a_message_may_be_a_code_or_a_sign(change, before, after):
    assert "gains the message" in change({"stderr": before}, {"stderr": after})
    assert not change({"stderr": f"{after} step1 9f3a07c"}, {"stderr": f"{after} step22 b41e9d0"})


@pytest.mark.parametrize(
    "record",
    [lambda n: {"t": n * n / 10}, lambda n: {"x": n % 4, "y": n // 4}, lambda n: {"id": n * 7 % 12 + 1, "z": None}],
    ids=["sorted", "grid", "whole"],
)
def test_labels_in_json_records_do_not_dilute_the_error(error, record):
    texts = (json.dumps([record(n) | {"v": gain * (n * 5 % 7 + 1.3)} for n in range(12)]) for gain in (1, 0.5))
    assert error(*texts, read="json") == pytest.approx(0.5)


def test_places_without_a_number_do_not_dilute_the_error(error):
    assert error("nan inf nan 4.0", "nan inf nan 2.0") == 0.5
    grid = np.where(np.arange(36).reshape(6, 6) % 6, np.nan, 3)
    assert error(grid, grid / 2, read="npy") == 0.5
    assert error(grid, grid / 2, read="npy", metric="mismatch") == 1
