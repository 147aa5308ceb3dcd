#!/bin/sh
# Runs the tests that lean on libraries against the lowest versions that pyproject.toml declares.
# Arguments go to pytest in place of that choice of tests.
set -eu
cd "$(dirname "$0")/.."
venv=$(mktemp -d)
trap 'rm -rf "$venv"' EXIT
"${PYTHON:-python3}" -m venv "$venv"

"$venv/bin/python" - >"$venv/lowest.txt" <<'END'
import tomllib

with open("pyproject.toml", "rb") as file:
    project = tomllib.load(file)["project"]
for requirement in project["dependencies"] + sum((project["optional-dependencies"][each] for each in ("dask", "media")), []):
    print(requirement.replace(">=", "=="))
END
"$venv/bin/pip" install -q -r "$venv/lowest.txt" -e . pytest pypng hypothesis scikit-image

[ $# -gt 0 ] || set -- tests/quality tests/release tests/commands/test_arguments.py tests/measure/test_timing.py \
    tests/report/test_diffs.py tests/report/test_formats.py tests/report/test_show.py \
    tests/storage/test_store.py tests/model/test_config.py \
    tests/execute/test_cluster.py::test_a_batch_is_built_on_the_workers_that_are_fit_for_it
unset PYTHONPATH
"$venv/bin/python" -m pytest -q "$@"
