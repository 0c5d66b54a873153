PYTHON ?= python3
BIN := .venv/bin
DEMO := outputs/demo-$(shell date +%Y%m%d-%H%M%S)
# Packages are installed uncompiled, so Python has to keep what it compiles, or every process compiles torch again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup demo test lint wheel-check

setup: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --no-compile -e .
	touch $@

.venv/installed-dev: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --no-compile -e ".[dev]"
	touch $@ .venv/installed

demo: .venv/installed
	$(BIN)/wildlife-det train experiment=demo output=$(DEMO)/train
	$(BIN)/wildlife-det evaluate data=demo weights=$(DEMO)/train output=$(DEMO)/evaluate
	$(BIN)/wildlife-det predict source=outputs/demo-scenes/val/images weights=$(DEMO)/train output=$(DEMO)/predict

test: .venv/installed-dev
	$(BIN)/pytest -q -n 2 --dist loadscope

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-check: .venv/installed-dev
	bash .ci/wheel-check
