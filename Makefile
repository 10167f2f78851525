# Each target does its own set-up; only Python 3.11+ and make are needed.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# PyTorch is a large download. `make test TORCH=` leaves it out, and skips the tests that need it.
TORCH ?= $(VENV)/.with-test-torch

.PHONY: demo test oldest lint docs papers bench r clean

demo: r
	$(BIN)/xaikit demo

test: $(VENV)/.with-test $(TORCH) r
	$(BIN)/pytest -n 2 $(ARGS)

# The oldest release of every library that pyproject.toml allows. pip cannot choose those; uv can.
oldest: r
	$(PYTHON) -m venv .venv-oldest
	.venv-oldest/bin/python -m pip install --quiet uv
	.venv-oldest/bin/uv pip install --quiet -p .venv-oldest --resolution lowest-direct -e ".[test]"
	.venv-oldest/bin/pytest -n 2 $(ARGS)

lint: $(VENV)/.with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.with-docs $(VENV)/.with-test-torch r
	$(BIN)/sphinx-build -W --keep-going -q -j 2 docs docs/_build/html

papers: $(VENV)/.with-test r
	$(BIN)/python -m papers $(ARGS)

# The peers need Python 3.12+, and hold pandas back, so they get an environment of their own.
bench:
	$(MAKE) VENV=.venv-bench .venv-bench/.with-bench r
	.venv-bench/bin/python -m benchmarks $(ARGS)

r: $(VENV)/.installed
	$(BIN)/xaikit r install

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.with-%: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

clean:
	rm -rf .venv .venv-* docs/_build xaikit-demo
