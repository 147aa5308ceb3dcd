"""The [accuracy] table: bounds in their natural units, and messages for mistakes."""

import pytest
from pydantic import ValidationError

from looppunch.driver.model.accuracy import Accuracy


@pytest.mark.parametrize(
    ("table", "error", "shown"),
    [
        ({}, 0.1, "10.0%"),
        ({"bound": "5%"}, 0.05, "5.0%"),
        ({"metric": "psnr", "bound": "40 dB"}, 0.01, "40.0 dB"),
        ({"metric": "psnr", "against": "input"}, 0.1, "10.0%"),
        ({"metric": "ssim", "bound": 0.95}, 0.05, "SSIM 0.950"),
        ({"metric": "top-k"}, 0.1, "90.0% overlap"),
        ({"metric": "max", "bound": 12}, 12, "12"),
        ({"compare": "./c {reference} {output}", "bound": 3}, 3, "3"),
    ],
)
def test_a_bound_is_written_in_its_metrics_unit(table, error, shown):
    accuracy = Accuracy.model_validate(table)
    assert accuracy.to_error(accuracy.bound) == pytest.approx(error)
    assert accuracy.from_error(error) == pytest.approx(accuracy.bound)
    assert accuracy.describe(error) == shown


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"bound": 5}, "for 5%, write 0.05"),
        ({"bound": 0}, "allows nothing"),
        ({"bound": "small"}, "is not a bound"),
        ({"bound": "0.5 dB"}, "dB"),
        ({"metric": "max", "bound": "5%"}, "max-relative"),
        ({"worst": 20}, "`worst`"),
        ({"metric": "psnr", "bound": 0.1}, "in dB"),
        ({"metric": "ssim", "bound": 95}, "between 0 and 1"),
        ({"metric": "max"}, "needs a bound"),
        ({"metric": "rmse"}, 'did you mean "nrmse"'),
        ({"read": "imgae"}, 'did you mean "image"'),
        ({"dtype": "double"}, 'did you mean "float64"'),
        ({"read": "binary"}, "needs the type"),
        ({"read": "command"}, "needs the command"),
        ({"read": "image", "pattern": "x"}, "`pattern` goes with"),
        ({"metric": "nrmse", "weights": [1]}, "`weights` goes with"),
        ({"weights": [0, 0]}, "at least one is above 0"),
        ({"weight": 2}, "did you mean `weights`"),
        ({"pattern": "(x"}, "not a regular expression"),
        ({"path": "a[?(@.b)]"}, "without filters"),
        ({"columns": [0]}, "count from 1"),
        ({"compare": "./c {output}", "metric": "nrmse"}, "does its own reading"),
        ({"compare": "./c {output} | tail"}, "no shell"),
        ({"compare": "./c"}, "does not mention {output}"),
        ({"compare": "./c {referance} {output}"}, "did you mean {reference}"),
        ({"check": "./c"}, "does not mention {output}"),
        ({"measure": {"read": "size"}}, "double brackets"),
        ({"measure": [{}], "read": "size"}, "belongs inside"),
        ({"thousands": "."}, "cannot mark both"),
    ],
)
def test_a_mistake_in_the_table_names_the_fix(table, message):
    with pytest.raises(ValidationError) as raised:
        Accuracy.model_validate(table)
    assert message in raised.value.errors()[0]["msg"]
