"""Bad outputs, the user's commands, combined measures, and outputs that vary by themselves."""

import re
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest

from looppunch.driver.quality.output import BadOutput


@pytest.mark.parametrize(
    ("variant", "message"),
    [
        (None, "out was not written"),
        ("", "out is empty"),
        ("a 1\n", "holds 1 number, not 2 numbers"),
        ("a 1\nb 2 3\n", "holds 3 numbers, not 2 numbers"),
        ("a 1\nb -nan\n", "has nan at line 2 .*, where the original has 2"),
        ("a inf\nb 2\n", "has inf at line 1 .*, where the original has 1"),
        (b"a 1\nb 2\0", "not plain text"),
    ],
)
@pytest.mark.parametrize("keys", [{}, {"weights": [0, 1]}, {"metric": "mismatch"}, {"better": "higher"}], ids=str)
def test_a_missing_short_or_newly_nan_output_is_never_a_small_error(error, variant, message, keys):
    with pytest.raises(BadOutput, match=message):
        error("a 1\nb 2\n", variant, **keys)


def test_a_rewritten_reference_is_read_again(judge, output):
    judging, reference, variant = judge(), output("10"), output("11")
    assert judging.error(reference, variant) == pytest.approx(0.1)
    reference.files[0].write_text("5.5")
    assert judging.error(reference, variant) == pytest.approx(1)


def test_threads_share_one_judge(judge, output):
    judging, pairs = judge(), [(output(str(n)), output(str(n + 1))) for n in range(1, 9)] * 5
    with ThreadPoolExecutor(4) as pool:
        errors = list(pool.map(lambda pair: judging.error(*pair), pairs))
    assert errors == pytest.approx([1 / n for n in range(1, 9)] * 5)


def test_compare_gets_each_path_as_one_word_and_its_last_line_is_the_error(judge, output):
    command = """awk '{ x[NR] = $1 } END { print "step 1"; print "error:", (x[2] - x[1]) / x[3] }'"""
    judging = judge(compare=command + " {reference} {output} {input}")
    reference = output("10\n", source="100\n")
    assert judging.error(reference, output("13\n")) == pytest.approx(0.03)
    assert judging.error(reference, output("7\n")) == 0


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo ruined >&2; exit 3", "failed with status 3: ruined"),
        ("true", "printed nothing"),
        ("echo 1 2", 'printed "1 2"'),
        ("echo 0,5", 'printed "0,5"'),
        ("echo nan", 'printed "nan"'),
    ],
)
def test_a_compare_that_fails_or_prints_no_error_makes_the_output_invalid(error, script, message):
    with pytest.raises(BadOutput, match=message):
        error("1", "1", compare=f"sh -c '{script}' {{reference}} {{output}}")


def test_a_compare_that_cannot_start_or_prints_a_score_is_caught_on_the_original(judge, output):
    with pytest.raises(BadOutput, match="cannot start"):
        judge(compare="./absent {reference} {output}").validate(output("1"))
    with pytest.raises(BadOutput, match="not a score"):
        judge(compare="sh -c 'echo 1' {reference} {output}").validate(output("1"))


def test_a_command_can_print_the_numbers(error):
    assert error("a\nb\nc\nd\n", "a\nb\nc\n", command="grep -c . {output}") == 0.25


def test_a_check_refuses_an_output_whatever_its_error(judge, output):
    judging = judge(check="grep -q done {output}")
    assert judging.error(output("10 done"), output("11 done")) == pytest.approx(0.1)
    with pytest.raises(BadOutput, match=r"`check` .* failed"):
        judging.error(output("10 done"), output("10"))
    with pytest.raises(BadOutput, match="original's own output must pass"):
        judging.validate(output("10"))


def test_measures_combine_as_a_weighted_mean(judge, output):
    judging = judge(measure=[{"file": "stdout", "better": "higher", "weight": 3}, {"file": "out", "read": "size"}])
    found = judging.error(output(b"x" * 100, stdout="PSNR 40"), output(b"x" * 120, stdout="PSNR 38"))
    assert found == pytest.approx((3 * 0.05 + 0.2) / 4)


def test_every_output_is_measured_unless_one_is_named(error):
    original, variant = {"a": "10\n", "b": "10 10"}, {"a": "12\n", "b": "10 10"}
    assert error(original, variant) == pytest.approx(0.1)
    assert error(original, variant, file="b") == 0
    assert error(original, variant, command="cat {output:a} {output:b}") == pytest.approx(0.2 / 3)
    with pytest.raises(BadOutput, match="a was not written"):
        error(original, {"a": None, "b": "10 10"}, file="b")


def test_an_output_that_repeats_where_it_is_measured_does_not_vary(judge, output):
    runs = [output(f"price 10 nan\ntime {n}") for n in range(3)]
    assert judge(pattern="price").variation(runs) is None


@pytest.mark.parametrize(
    ("template", "keys", "place"),
    [
        ("price 10\nelapsed: TIME s\nsteps 20", {}, 'line 2 ("elapsed: # s"): 0.31, 0.35'),
        ("price 10 (took TIME s), steps 20", {}, "line 1"),
        ("10 TIME 20", {}, "line 1"),
        ("price,seconds,steps\n10,TIME,20", {"read": "csv"}, "line 2, column seconds"),
        ('{"price": 10, "stats": {"seconds": TIME, "steps": 20}}', {"read": "json"}, "$.stats.seconds"),
    ],
)
def test_a_printed_time_is_shown_with_a_config_line_that_leaves_it_out(judge, output, template, keys, place):
    runs = [output(template.replace("TIME", time)) for time in ("0.31", "0.35", "0.31")]
    advice = judge(**keys).variation(runs)
    assert place in advice
    fixed = judge(**keys, **tomllib.loads(re.search(r"^  (\w+ = .*)$", advice, re.MULTILINE)[1]))
    assert fixed.variation(runs) is None
    variant = output(template.replace("TIME", "1e-05").replace("20", "22"))
    assert fixed.error(runs[0], variant) == pytest.approx(0.05)


@pytest.mark.parametrize(("form", "keys"), [(b"5\ndur\xe9e %d", {}), (b"x,dur\xe9e\n5,%d", {"read": "csv"})])
def test_the_advice_on_text_that_is_no_utf_8_can_be_saved(judge, output, form, keys):
    runs = [output(form % time) for time in (3, 4)]
    advice = judge(**keys).variation(runs).encode().decode()
    assert judge(**keys, **tomllib.loads(re.search(r"^  (\w+ = .*)$", advice, re.MULTILINE)[1])).variation(runs) is None


@pytest.mark.parametrize("stamp", ["20270101T0524SS", "2027 01 01 05 24 SS", "2027_01_01-05h24mSSs", "24:SS"])
def test_the_advice_on_a_time_stamp_leaves_out_all_of_it(judge, output, stamp):
    runs = [output(f"at {stamp.replace('SS', second)} energy {x}") for second, x in (("53", 8), ("54", 8), ("59", 6))]
    fix = tomllib.loads(re.search(r"^  (\w+ = .*)$", judge().variation(runs[:2]), re.MULTILINE)[1])
    assert judge(**fix).error(runs[0], runs[2]) == 0.25


@pytest.mark.parametrize(
    ("contents", "keys"),
    [
        (["1 2", "3 4"], {}),
        (["1 2", "1 2 3"], {}),
        (["1 2", ""], {}),
        (["5", "4"], {"better": "lower"}),
        (["1", "2"], {"compare": 'sh -c \'cmp -s "$0" "$1"; echo $?\' {reference} {output}'}),
    ],
)
def test_a_result_that_varies_is_blamed_on_the_program(judge, output, contents, keys):
    assert "seed its random generator" in judge(**keys).variation([output(content) for content in contents])


def test_quoted_output_carries_no_terminal_escape(judge, output):
    with pytest.raises(BadOutput) as raised:
        judge().validate(output("\x1b]title\x07 words \x9b"))
    assert str(raised.value).isprintable()
