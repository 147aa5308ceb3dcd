# Every target sets up what it needs: system packages, and a virtual environment in .venv.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
DEMO ?= montecarlo
# Arguments for pytest, as in TESTS="tests/setup -k init". Default: every test.
TESTS ?=
TEST_JOBS ?= auto
# Where `test-toolchains` installs its compilers and Valgrind.
TOOLCHAINS ?= $(VENV)/toolchains
PYTEST = $(BIN)/pytest -q -n $(TEST_JOBS) --dist worksteal $(TESTS)
# Tests start looppunch hundreds of times, and should not compile it each time.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-toolchains test-lowest lint bench bench-corpus clean run-packages test-packages corpus-packages

demo: $(VENV)/.run
	cd samples/$(DEMO) && $(BIN)/looppunch tune && $(BIN)/looppunch diff best

test: $(VENV)/.dev
	$(PYTEST)

test-toolchains: $(VENV)/.dev
	sh .dev/toolchains.sh "$(abspath $(TOOLCHAINS))" $(PYTEST)

test-lowest: | run-packages test-packages
	sh .dev/lowest.sh

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.dev
	$(BIN)/python benchmarks/speedups.py

# CORPUS holds the script's arguments, as in CORPUS="zopfli lame --budget 1m".
bench-corpus: $(VENV)/.dev | corpus-packages
	$(BIN)/python benchmarks/corpus.py $(CORPUS)

$(VENV)/.run: pyproject.toml | run-packages
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/.dev: $(VENV)/.run | test-packages
	$(BIN)/pip install -q -e '.[dev]'
	touch $@

run-packages test-packages corpus-packages:
	@PYTHON=$(PYTHON) sh .dev/packages.sh $(@:-packages=)

clean:
	rm -rf $(VENV) dist samples/*/looppunch.out
