# `make run` and `make test` need only Python 3.11 or newer. Pass options on with ARGS='...'.
PYTHON ?= python3
BIN := .venv/bin
# Few of the libraries' modules are ever imported, so those are compiled then.
OPTIONS := --quiet --disable-pip-version-check --no-compile
INSTALL := $(BIN)/python -m pip install $(OPTIONS) --constraint constraints.txt

# A file's tests stay together, since they share servers.
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile
# Between them, these use each library.
OLDEST_TESTS := service/test_scoring_api service/test_create_app service/test_reports service/test_shell \
	mail/test_twins mail/test_charsets mail/test_origin model/test_tokens store/test_backups \
	sources/test_stored_mail gateway/test_rspamd_door

.PHONY: run test test-slow test-all test-image test-oldest compile lint

run: .venv/installed
	exec $(BIN)/bayesgate serve $(ARGS)

test: compile
	$(PYTEST) -m "not slow" $(ARGS)

# Browsers, mail servers, PostgreSQL and kills.
test-slow: compile
	$(PYTEST) -m slow $(ARGS)

test-all: compile
	$(PYTEST) $(ARGS)

# Builds and runs the Dockerfile, and checks the Compose file. As root, after .ci/install-programs.
test-image: .venv/installed-for-tests
	$(BIN)/pytest tests/check_image.py $(ARGS)

# Part of the quick suite, with each library at the lower bound that pyproject.toml gives it.
test-oldest: .venv-oldest/installed
	.venv-oldest/bin/pytest -m "not slow" $(OLDEST_TESTS:%=tests/%.py) $(ARGS)

# Once, on two cores. Otherwise each test process would compile the same code.
compile: .venv/installed-for-tests
	@$(BIN)/python -c 'from bayesgate import model; model.warm_up()' & \
	$(BIN)/python -c 'from bayesgate import mail; mail.warm_up()' && wait $$!

lint: .venv/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# A current pip is there sooner than the one that comes with Python, and installs twice as fast.
$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: try make PYTHON=python3.11")'
	$(PYTHON) -m venv --without-pip .venv
	$(PYTHON) -m pip --python $@ install $(OPTIONS) -c constraints.txt pip 2>/dev/null || $@ -m ensurepip || { rm -rf .venv; exit 1; }

# In two halves at once, since pip uses one core. No other library needs Numba, NumPy or the build tools,
# which pip would otherwise fetch in two more processes.
.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	@sed -nE '/^dependencies/,/^]/s/^ +"([^"]+)".*/\1/p' pyproject.toml | grep -vE '^(numba|numpy)' >.venv/libraries.txt
	$(INSTALL) --no-warn-conflicts numba hatchling editables && \
		$(INSTALL) --no-deps --no-build-isolation --editable . & \
	$(INSTALL) --no-warn-conflicts --requirement .venv/libraries.txt && wait $$!
	@touch $@

# The command of aiospamc, which no test runs, asks for a typer that takes 0.1 s longer to start.
.venv/installed-for-tests: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --no-warn-conflicts --editable '.[dev,jieba,postgres]'
	$(INSTALL) --no-deps aiospamc
	@touch $@ .venv/installed

# Under an older typer, click 8.5 drops the help of arguments.
.venv-oldest/installed: pyproject.toml
	$(PYTHON) -m venv --clear .venv-oldest
	sed -nE 's/.*"([a-z0-9-]+)(\[[a-z]+\])?>=([0-9.]+)".*/\1==\3/p' pyproject.toml >.venv-oldest/pins.txt
	.venv-oldest/bin/pip install $(OPTIONS) --constraint .venv-oldest/pins.txt \
		--editable '.[jieba,postgres]' 'click<8.5' pytest httpx hypothesis
	@touch $@
