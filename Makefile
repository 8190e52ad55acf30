# Each target creates the virtualenv and installs what it needs.
VENV ?= .venv
# Python 3.12 if there is one, or else python3, found where .python-version does not apply.
WHERE = -c "import sys; print(sys.executable)"
PYTHON ?= $(shell python3.12 $(WHERE) 2>/dev/null || (cd / && python3 $(WHERE)))
BIN = $(VENV)/bin
PYTEST = $(BIN)/python -m pytest -n 2 --dist loadfile
INSTALL = $(BIN)/uv pip install --quiet --python $(BIN)/python --editable

# uv does not read pip's settings, so hand it pip's index, if one is set.
export UV_DEFAULT_INDEX ?= $(firstword $(shell $(BIN)/python -m pip config list 2>/dev/null \
	| sed -n "s/.*\.index-url='\(.*\)'/\1/p"))
# uv installs no bytecode, so the first import has to write it.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow test-long test-sb3 lint docs pictures bench gpu tune results

demo: $(VENV)/.installed
	$(BIN)/target-gym run formation
	$(BIN)/target-gym replay formation --policy pid --out runs/formation.html

test: $(VENV)/.installed-test
	$(PYTEST) -m "not slow and not sb3" $(PYTEST_ARGS)

test-slow: $(VENV)/.installed-test
	$(PYTEST) -m "slow and not long" $(PYTEST_ARGS)

test-long: $(VENV)/.installed-test
	$(PYTEST) -m long $(PYTEST_ARGS)

test-sb3: $(VENV)/.installed-test $(VENV)/.installed-sb3
	$(PYTEST) -m sb3 $(PYTEST_ARGS)

lint: $(VENV)/.installed-lint $(VENV)/.installed-test $(VENV)/.installed-docs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: $(VENV)/.installed-docs
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

pictures: $(VENV)/.installed-test
	$(BIN)/python docs/tools/pictures.py

bench: $(VENV)/.installed-test
	$(BIN)/python benchmarks/run.py $(BENCH_ARGS)

gpu: $(VENV)/.installed-test $(VENV)/.installed-cuda
	$(BIN)/python -c "import jax; jax.devices('gpu')"
	XLA_PYTHON_CLIENT_PREALLOCATE=false $(MAKE) test PYTEST_ARGS="-n auto --maxprocesses 16 --dist load"
	$(MAKE) bench

tune: $(VENV)/.installed
	$(BIN)/python -m target_gym_baselines.tune

results: $(VENV)/.installed
	$(BIN)/target-gym results --out docs

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(BIN)/uv: | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv

$(VENV)/.installed: pyproject.toml | $(BIN)/uv
	$(INSTALL) .
	touch $@

$(VENV)/.installed-%: $(VENV)/.installed
	$(INSTALL) ".[$*]"
	touch $@
