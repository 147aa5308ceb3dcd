"""The promise is true as often as it says, on the recorded errors of real tunes."""

import re
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "benchmarks" / "promise.py"


def test_at_most_one_split_in_ten_gets_a_false_promise():
    printed = subprocess.run([sys.executable, SCRIPT], capture_output=True, text=True, check=True).stdout
    rows = [[*map(int, row)] for row in re.findall(r"of 1000 splits, (\d+) winners, (\d+) false, (\d+) false", printed)]
    assert len(rows) == len(printed.splitlines()) >= 5
    assert all(winners > 500 and false <= 100 for winners, false, _ in rows)
    assert 0 < sum(false for _, false, _ in rows) < sum(of_boldest for *_, of_boldest in rows)
