"""Diffs for people, in one column and in two."""

import re

from report.results import CONTROLS, HOSTILE
from rich.cells import cell_len

from looppunch.driver.report.diffs import in_columns, in_one_column
from looppunch.rewriter.emit.patch import unified_diff

BEFORE = "int x;\nfor (i = 0; i < n; i++) {\n-- x;\n}\n"
AFTER = "int x;\n/* note */\nfor (i = 0; i < n; i += 2) {\n}\n"


def patch(before, after):
    return unified_diff({"a.c": before.encode()}, {"a.c": after.encode()})


def test_a_changed_line_stands_beside_the_line_that_it_became():
    rows = [tuple(half.strip() for half in line.plain.split("│")) for line in in_columns(patch(BEFORE, AFTER), 80)]
    assert rows[0] == ("a.c",)
    assert rows[2:] == [
        ("1  int x;", "1  int x;"),
        ("", "2+ /* note */"),
        ("2- for (i = 0; i < n; i++) {", "3+ for (i = 0; i < n; i += 2) {"),
        ("3- -- x;", ""),
        ("4  }", "4  }"),
    ]


def test_long_lines_wrap_within_their_column_and_lose_nothing():
    long = "\tcall(" + "漢字, argument_" * 12 + ");"
    lines = [line.plain for line in in_columns(patch("a\r\nb", f"a\r\n{long}"), 60)]
    assert max(map(cell_len, lines)) <= 60
    assert {cell_len(line.partition("│")[0]) for line in lines[2:]} == {29}
    assert re.sub(r"\s", "", long) in "".join(line.partition("│")[2] for line in lines).replace(" ", "")


def test_one_column_colours_lines_and_marks_the_words_that_changed():
    lines = {line.plain: line for line in in_one_column(patch(BEFORE, AFTER))}
    assert list(lines) == patch(BEFORE, AFTER).decode().splitlines()
    assert lines["--- x;"].style == "red"
    changed = lines["+for (i = 0; i < n; i += 2) {"]
    marked = "".join(changed.plain[span.start : span.end] for span in changed.spans if span.style == "reverse")
    assert marked.strip() == "= 2"


def test_source_cannot_send_an_escape_to_the_terminal():
    for lines in (in_one_column(patch("", HOSTILE)), in_columns(patch("", HOSTILE), 400)):
        text = "".join(line.plain for line in lines)
        assert "\\x1b[31m" in text
        assert not set(CONTROLS) & set(text)
