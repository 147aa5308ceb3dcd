"""What is known to have changed since a tune."""

import pytest
from support import WORK, write

from looppunch.driver.build.changes import changed_sources, record_sources
from looppunch.driver.execute.session import Options, open_session

CONFIG = """\
build = "cc main.c work.c"
run = "./a.out {input}"
inputs.train = ["a.dat", "../b.dat", "scene", { args = "--table=c.dat" }]
"""


@pytest.mark.parametrize(
    ("changed", "named"),
    [("a.dat", ["a.dat"]), ("../b.dat", ["../b.dat"]), ("scene/new", ["scene"]), ("c.dat", ["c.dat"]), ("notes", [])],
)
def test_a_changed_input_is_named(tmp_path, changed, named):
    data = {name: name for name in ("a.dat", "../b.dat", "c.dat", "scene/old", "notes")}
    root = write(tmp_path / "project", WORK | {"looppunch.toml": CONFIG} | data)
    with open_session(root, Options()) as session:
        record = record_sources(session.project, WORK)
    assert changed_sources(root, record) == []
    write(root, {changed: "\0other"})
    assert changed_sources(root, record) == named
