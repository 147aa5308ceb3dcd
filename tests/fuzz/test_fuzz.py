"""A short run of the fuzzer; `make fuzz` is the long one."""

from random import Random

import pytest
from fuzz import exact
from fuzz.campaign import ExactBatch, ReferenceBatch, check_reference

from looppunch.rewriter.edit import rewrite


def report(findings):
    return "\n".join(f"{kind}: {text}" for kind, text in findings.faults)


def test_generated_loops_do_what_the_oracle_says():
    findings = check_reference("ci", size=40, rounds=4)
    assert not findings.faults, report(findings)
    assert all(findings.counts[name] for name in ("stride", "drop-first", "cap", "fill", "scale", "reuse"))


@pytest.mark.parametrize(
    ("compiler", "kinds", "served"),
    [
        ("gcc", exact.KINDS, ["plain stores", "nested stores", "plain sums", "plain results", "settings"]),
        ("g++", exact.CPP_KINDS, ["C++ namespaces"]),
        pytest.param("g++", exact.KINDS, ["plain sums"], marks=pytest.mark.slow),
    ],
)
def test_a_program_of_each_form_stays_exact_or_is_refused(tmp_path, compiler, kinds, served):
    random, forms = Random("ci"), [(kind, form) for kind, (_, texts) in kinds.items() for form in range(len(texts))]
    programs = [exact.generate(random, number, *form) for number, form in enumerate(forms)]
    findings = ExactBatch(tmp_path, "ci", programs, compiler).check(2)
    assert not findings.faults, report(findings)
    assert all(findings.counts[kind] for kind in served)


@pytest.mark.slow
def test_the_fuzzer_finds_an_edit_that_is_off_by_one(tmp_path):
    def wrong(catalog, perforations):
        return {name: text.replace(b"(by) - 1", b"(by) - 2") for name, text in rewrite(catalog, perforations).items()}

    assert ReferenceBatch(tmp_path, "ci", 30, wrong).check(2).faults
