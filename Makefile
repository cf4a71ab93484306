# `make run` and `make test` need only Python 3.11 or newer. Pass options on with ARGS='...'.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

# A file's tests stay together, since they share servers.
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile

.PHONY: run test test-slow test-all compile lint

run: .venv/installed
	exec $(BIN)/bayesgate serve $(ARGS)

test: compile
	$(PYTEST) -m "not slow" $(ARGS)

# Browsers, mail servers, PostgreSQL and kills.
test-slow: compile
	$(PYTEST) -m slow $(ARGS)

test-all: compile
	$(PYTEST) $(ARGS)

# Once, on two cores. Otherwise each test process would compile the same code.
compile: .venv/installed-for-tests
	@$(BIN)/python -c 'from bayesgate import model; model.warm_up()' & \
	$(BIN)/python -c 'from bayesgate import mail; mail.warm_up()' && wait $$!

lint: .venv/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	@touch $@

.venv/installed-for-tests: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev,jieba,postgres]'
	@touch $@ .venv/installed
