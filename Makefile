# `make demo` and `make test` need only Python 3.11+ and make. They keep what they install in .venv.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
DEVICES := $(BIN)/python -m clarray_ext
POCL := apt-get update -qq && apt-get install -y -qq pocl-opencl-icd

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

# If no device works at all (status 3), bring in a CPU runtime: Intel's where its wheel exists, else Debian's PoCL.
runtime:
	@check() { \
		report=$$($(DEVICES) 2>&1) && exit 0; \
		status=$$?; echo "$$report" >&2; [ $$status = 3 ] || exit $$status; \
	}; \
	check; \
	echo "Installing Intel's CPU runtime into .venv, if it exists for this system: 1.1 GB, under Intel's licence."; \
	$(PIP) -e '.[cpu]' || exit; \
	check; \
	command -v apt-get >/dev/null || exit 1; \
	echo "PoCL is a CPU runtime from the system's packages. As root, this installs it: $(POCL)"; \
	if [ "$$(id -u)" = 0 ]; then \
		$(POCL) || exit; \
	else \
		[ -t 0 ] && printf "Run that with sudo? [y/N] " && read -r answer && [ "$$answer" = y ] || exit 1; \
		sudo sh -c '$(POCL)' || exit; \
	fi; \
	check; exit 1

.venv/%.installed: pyproject.toml | $(BIN)/python
	$(PIP) -e '.[$*]'
	@touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv
