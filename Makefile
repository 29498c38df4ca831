PYTHON ?= python3
BIN := .venv/bin
# The tests of one file share fixtures, so each file stays in one process.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q --numprocesses 2 --dist loadfile --no-loadscope-reorder

.PHONY: demo test quick lint stubs benchmark

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

demo: .venv/installed
	$(BIN)/polyprep demo out

test: .venv/installed-dev
	$(PYTEST)

quick: .venv/installed-dev
	$(PYTEST) -m "not slow"

stubs: .venv/installed-dev
	$(BIN)/python -m tools.write_stubs

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)
