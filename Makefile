# Every target sets up what it needs: system packages, and a virtual environment in .venv.
# The packages come first, so that a user without root is given one command that installs them all.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
DEMO ?= montecarlo
# Arguments for pytest, as in TESTS="tests/guess -k init". Default: every test.
TESTS ?=
TEST_JOBS ?= auto
PYTEST = $(BIN)/pytest -q -n $(TEST_JOBS) --dist worksteal $(TESTS)
# Tests start looppunch hundreds of times, and should not compile it each time.
unexport PYTHONDONTWRITEBYTECODE

.NOTPARALLEL:
.PHONY: demo test test-all test-lowest fuzz lint bench bench-corpus clean run-packages test-packages corpus-packages

demo: run-packages $(VENV)/.run
	cd samples/$(DEMO) && $(BIN)/looppunch tune && $(BIN)/looppunch diff best

test: test-packages $(VENV)/.dev
	$(PYTEST) -m 'not slow'

test-all: test-packages $(VENV)/.dev
	$(PYTEST)

test-lowest: test-packages
	sh .dev/lowest.sh

# FUZZ holds the fuzzer's arguments, as in FUZZ="--seed 2 --edits 5000".
fuzz: test-packages $(VENV)/.dev
	PYTHONPATH=tests $(BIN)/python -m fuzz.campaign $(FUZZ)
	PYTHONPATH=tests $(BIN)/python -P -m fuzz.cpp_campaign

lint: test-packages $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: test-packages $(VENV)/.dev
	$(BIN)/python benchmarks/speedups.py

# CORPUS holds the script's arguments, as in CORPUS="zopfli lame --budget 1m".
bench-corpus: corpus-packages $(VENV)/.dev
	$(BIN)/python benchmarks/corpus.py $(CORPUS)

$(VENV)/.run: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/.dev: $(VENV)/.run
	$(BIN)/pip install -q -e '.[dev]'
	touch $@

run-packages test-packages corpus-packages:
	@PYTHON=$(PYTHON) sh .dev/packages.sh $(@:-packages=)

clean:
	rm -rf $(VENV) dist samples/*/looppunch.out
