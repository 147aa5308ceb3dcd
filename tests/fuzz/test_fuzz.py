"""A short run of the fuzzer; `make fuzz` is the long one."""

import pytest
from fuzz.campaign import Batch, check_batch

from looppunch.rewriter.edit import rewrite


def test_generated_loops_do_what_the_oracle_says():
    findings = check_batch("ci", size=50, rounds=6)
    assert not findings.faults, "\n".join(findings.faults)
    assert all(findings.counts[name] for name in ("stride", "drop-first", "cap", "fill", "scale", "reuse"))


@pytest.mark.slow
def test_the_fuzzer_finds_an_edit_that_is_off_by_one(tmp_path):
    def wrong(catalog, perforations):
        return {name: text.replace(b"(by) - 1", b"(by) - 2") for name, text in rewrite(catalog, perforations).items()}

    assert Batch(tmp_path, "ci", 30, wrong).check(2).faults
