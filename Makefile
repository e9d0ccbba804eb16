PYTHON ?= python3
BIN := .venv/bin
export BASE CANDIDATE

.PHONY: lab test check bench

## Open JupyterLab on two runs: make lab BASE=runs/before CANDIDATE=runs/after
lab: .venv/installed
	$(BIN)/profwidgets lab $${BASE:+"$$BASE"} $${CANDIDATE:+"$$CANDIDATE"} $(LAB_OPTIONS)

test: .venv/installed-dev
	$(BIN)/pytest -n 2

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev
	$(BIN)/python benchmarks/run.py $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed
