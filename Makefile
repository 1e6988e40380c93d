PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin

.PHONY: setup demo test bounds lint bench reference

setup: $(UV)
	$(UV) sync --locked --inexact --quiet --python .tools/bin/python

demo: setup
	$(BIN)/assay run sample:penguins --target sex

test: setup
	$(BIN)/pytest -q -n 2 --dist loadfile

# Kernels do not check their indices unless they are compiled to.
bounds: setup
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -q -n 2 --dist loadfile tests/models

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reference: setup
	$(BIN)/python docs/reference/generate.py

bench: $(UV)
	$(UV) sync --locked --inexact --quiet --python .tools/bin/python --group bench
	$(BIN)/python -m benchmarks $(ARGS)

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet "uv>=0.9"
