PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
COMPOSE ?= docker compose
LOCK_OPTIONS := --quiet --universal --python-version 3.11 --no-header --no-annotate
LOCK := $(BIN)/uv pip compile pyproject.toml $(LOCK_OPTIONS)

.PHONY: run up down test test-slow test-protocols test-bounds lint format benchmark-env lock

# Start the service. Options go in ARGS: make run ARGS="--port 9000"
run: $(VENV)/run.installed
	$(BIN)/comitia serve $(ARGS)

# The API, a worker, PostgreSQL and S3 in containers. More workers: make up ARGS="--scale worker=4"
up: .env
	$(COMPOSE) up --build --detach --wait $(ARGS)
	@echo "Comitia is ready: http://$$($(COMPOSE) port api 8000)/docs"
	@sed -n 's/^COMITIA_API_KEYS=/API key: /p' .env

# The data stay in their volumes.
down:
	$(COMPOSE) down

# Written once, since the database keeps the password that it was created with.
.env:
	@umask 077; for name in COMITIA_API_KEYS POSTGRES_PASSWORD S3_SECRET; do \
	    echo "$$name=$$(od -An -v -N24 -tx1 /dev/urandom | tr -d ' \n')"; done > $@

# The kernels are compiled once here, rather than by each test process at the same time.
test: $(VENV)/test.installed
	$(BIN)/python -c "import ensembles; ensembles.warm_up()"
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal $(ARGS)

# Faults on PostgreSQL and S3, fuzzing, the pages in Chromium, and an installed wheel.
test-slow: $(VENV)/ci.installed
	$(BIN)/pytest tests/slow $(ARGS)

# Other projects' clients against /v2 and /invocations. Their pins need an environment of their own.
test-protocols: $(VENV)/test.installed .venv-protocols/installed
	$(BIN)/pytest tests/protocols $(ARGS)

# Kernels check no bounds, so a wrong index shows only here.
test-bounds: $(VENV)/test.installed
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest tests/engine/trees $(ARGS)

lint: $(VENV)/ci.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/ci.installed
	$(BIN)/ruff check --fix --quiet
	$(BIN)/ruff format

# The peers that the benchmarks run beside.
benchmark-env: $(VENV)/benchmark.installed .venv-mlserver/installed

# Keeps the versions that still fit; make lock ARGS=--upgrade moves them on. The first four files agree.
lock: $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(LOCK) --group ci $(ARGS) -o requirements/ci.txt
	$(LOCK) --group benchmark $(ARGS) -c requirements/ci.txt -o requirements/benchmark.txt
	$(LOCK) --group test -c requirements/ci.txt -o requirements/test.txt
	$(LOCK) -c requirements/ci.txt -o requirements/run.txt
	$(BIN)/uv pip compile --group protocols $(LOCK_OPTIONS) $(ARGS) -o requirements/protocols.txt
	$(BIN)/uv pip compile --group mlserver $(LOCK_OPTIONS) $(ARGS) -o requirements/mlserver.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit("Comitia needs Python 3.11 or later: set PYTHON." * (sys.version_info < (3, 11)) or 0)'
	$(PYTHON) -m venv $(VENV) || { rm -f $@; exit 1; }

$(VENV)/%.installed: requirements/%.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --disable-pip-version-check --progress-bar off -r $<
	$(BIN)/python -m pip install --disable-pip-version-check --quiet --no-deps --editable .
	touch $@

.venv-%/installed: requirements/%.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --disable-pip-version-check --progress-bar off -r $<
	touch $@
