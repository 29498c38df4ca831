PYTHON ?= python3
BIN := .venv/bin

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
	$(BIN)/python -m pytest -q

quick: .venv/installed-dev
	$(BIN)/python -m pytest -q -m "not slow"

stubs: .venv/installed-dev
	$(BIN)/python -m tools.write_stubs

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)
