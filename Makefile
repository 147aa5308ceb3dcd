# Every target sets up what it needs: system packages, and a virtual environment in .venv.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
DEMO ?= montecarlo
# Tests start looppunch hundreds of times, and should not compile it each time.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench clean run-packages test-packages

demo: $(VENV)/.run
	cd samples/$(DEMO) && $(BIN)/looppunch tune && $(BIN)/looppunch diff best

test: $(VENV)/.dev
	$(BIN)/pytest -q -n auto --dist worksteal

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.dev
	$(BIN)/python benchmarks/speedups.py

$(VENV)/.run: pyproject.toml | run-packages
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/.dev: $(VENV)/.run | test-packages
	$(BIN)/pip install -q -e '.[dev]'
	touch $@

run-packages test-packages:
	@PYTHON=$(PYTHON) sh .dev/packages.sh $(@:-packages=)

clean:
	rm -rf $(VENV) dist samples/*/looppunch.out
