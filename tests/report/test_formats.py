"""Every format says the same, and names and program output stay text in it."""

import csv
import io
import json
import re
from collections import Counter

import pytest
from markdown_it import MarkdownIt
from report.results import BEST, CONTROLS, FIRST, HOSTILE, RISKY, keep, result
from support import looppunch

from looppunch import UsageError, report, show
from looppunch.driver.report.table import overview
from looppunch.driver.report.terminal import as_text
from looppunch.driver.storage.output_dir import OutputDir, stored


@pytest.fixture
def hostile(tmp_path):
    return keep(tmp_path, result(HOSTILE, HOSTILE), HOSTILE)


@pytest.mark.parametrize("form", ["table", "json", "csv", "md"])
def test_no_format_passes_on_a_terminal_escape(hostile, form):
    text = report(form, root=hostile)
    assert "[red]rich" in text.replace("\\", "")
    assert not set(CONTROLS) & set(text)


@pytest.mark.parametrize("name", ["best", "c000", f"{HOSTILE}:30"])
def test_show_passes_on_no_terminal_escape(hostile, name):
    shown = show(name, root=hostile)
    assert "[red]rich[/red] \\x1b[31m" in shown.text
    assert not set(CONTROLS) & set(shown.text + shown.to_json())


def test_json_keeps_hostile_names_exactly(hostile):
    assert json.loads(report("json", root=hostile)) == json.loads(result(HOSTILE, HOSTILE).to_json())


def test_csv_has_a_row_for_each_variant_and_no_formula(hostile):
    text = report("csv", root=hostile)
    rows = list(csv.DictReader(io.StringIO(text)))
    assert len(rows) == len(text.splitlines()) - 1 == 5
    assert rows[0]["perforations"].startswith("'=cmd")
    assert not [value for row in rows for value in row.values() if re.match(r"\s*[-=+@]", value)]
    keys = ("id", "best", "speedup", "error", "worst_input", "test_error", "test_holds")
    assert [rows[0][key] for key in keys] == [BEST, "1", "3.0", "0.05", "b.txt", "0.06", "1"]


def test_markdown_renders_hostile_names_as_the_text_they_are(hostile):
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(report("md", root=hostile))
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text"}
    assert sum(token.type == "heading_open" and token.tag == "h1" for token in tokens) == 1
    assert "html_block" not in {token.type for token in tokens}
    escaped = HOSTILE.encode("unicode_escape").decode()
    assert f"{escaped}:10=stride:0.5+fill" in [child.content for child in inline]


def test_the_table_marks_the_best_the_front_and_a_failure_on_the_test_inputs(tmp_path):
    text = report(root=keep(tmp_path, result()))
    assert re.search(rf"^\*\+ +{BEST} +0.80 +3.00× \(2.85–3.15\) +5.0% +7.5% +6.0% +a.c:10=", text, re.M)
    assert re.search(rf"^\+ +{RISKY} .* 12.0% fails", text, re.M)
    assert re.search(r"^a.c:30 +10% +memory-error: Invalid read", text, re.M)
    assert "worst training input is b.txt" in text
    assert not re.search(r" $", text, re.M)


@pytest.mark.parametrize("width", [68, 80])
def test_the_table_fits_a_narrow_terminal_and_loses_nothing(width):
    wide = result("some/rather/deep/folder/file.c", "many words " * 20, accuracy={"bound": 0.1})
    text = as_text(overview(wide), width)
    assert max(map(len, text.splitlines())) <= width
    lost = Counter(as_text(overview(wide)).split()) - Counter(text.split())
    assert set(lost) <= {"perforations", "outcome"}  # a column that goes under its row has no heading


def test_config_in_a_warning_stays_on_a_line_of_its_own():
    text = as_text(overview(result(warnings=["It varies. Add:\n  ignore = ['time']\nand tune again."])), 80)
    assert "Warning: It varies. Add:\n  ignore = ['time']\nand tune again.\n" in text


def test_quality_is_shown_in_the_metrics_own_unit(tmp_path):
    text = report(root=keep(tmp_path, result(bound=20, accuracy={"read": "image", "metric": "psnr", "bound": 20})))
    assert "Bound 20.0 dB" in text
    assert "quality 26.0 dB" in text


def test_further_bounds_are_reported_and_their_best_is_named_by_id(tmp_path):
    none = result(
        best=None, front=[], advice=["Loosen the bound."], also=[result(bound=0.2, error_bound=0.2, best=FIRST)]
    )
    text = report(root=keep(tmp_path, none))
    assert "No variant met the bound\nLoosen the bound." in text
    assert "Bound 20.0%" in text
    assert f"looppunch generate {FIRST} -o" in text
    assert {row["bound"] for row in csv.DictReader(io.StringIO(report("csv", root=tmp_path)))} == {"0.1", "0.2"}


def test_a_file_gets_its_format_from_its_suffix_and_is_not_taken_for_source(tmp_path):
    looppunch(keep(tmp_path, result()), "report", "-o", "out/result.CSV")
    assert (tmp_path / "out/result.CSV").read_text() == report("csv", root=tmp_path)
    with stored(tmp_path) as store:
        assert store.written() == {"out"}


@pytest.mark.parametrize(
    ("form", "output", "message"),
    [
        (None, "main.c", "does not say which format"),
        ("md", ".", "is a folder"),
        ("md", "main.c/report.md", "cannot be written"),
        ("md", "looppunch.out/store.sqlite", "holds the results"),
        ("pdf", None, "it should be 'table', 'json'"),
    ],
)
def test_a_wrong_target_is_refused_and_nothing_is_lost(tmp_path, form, output, message):
    (keep(tmp_path, result()) / "main.c").write_text("int x;")
    with pytest.raises(UsageError, match=message):
        report(form, output=output, root=tmp_path)
    assert (tmp_path / "main.c").read_text() == "int x;"
    assert BEST in report(root=tmp_path)


def test_a_report_before_any_tune_says_so_and_writes_nothing(tmp_path):
    with pytest.raises(UsageError, match="nothing has been tuned"):
        report(output="report.html", root=tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_report_does_not_wait_for_a_running_tune(tmp_path):
    with OutputDir.of(keep(tmp_path, result())).locked(print):
        assert BEST in report(root=tmp_path)
