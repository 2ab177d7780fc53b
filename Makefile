# `make demo` and `make test` need only Python 3.11+ and make. They keep what they install in .venv.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
WORKS := $(BIN)/python -m clarray_ext >/dev/null 2>&1
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: demo test lint bench runtime

demo: .venv/demo.installed
	@$(MAKE) --no-print-directory runtime
	$(BIN)/python examples/demo.py

test: .venv/dev.installed
	@$(MAKE) --no-print-directory runtime
	$(BIN)/python -m pytest -q -n auto --maxprocesses 8 $(ARGS)

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/dev.installed
	@$(MAKE) --no-print-directory runtime
	$(BIN)/python -m bench $(ARGS)
	$(BIN)/python -m bench.sweep

# If no device works, bring in a CPU runtime: Intel's where its wheel exists, and else Debian's PoCL.
runtime:
	@$(WORKS) || { echo "No OpenCL device works yet: installing a CPU runtime."; $(PIP) -e '.[cpu]'; $(WORKS); } \
		|| { $(SUDO) apt-get update -qq && $(SUDO) apt-get install -y -qq pocl-opencl-icd; $(BIN)/python -m clarray_ext; }

.venv/%.installed: pyproject.toml | $(BIN)/python
	$(PIP) -e '.[$*]'
	@touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv
