# Needs only Python 3.11 to 3.13. Everything else goes into .venv, on first use.
#   make run CORES=2 ARGS="--configfile my.yaml"    make test ARGS="-k kernel"    make PYTHON=python3.13 run

PYTHON ?= python3
CORES ?= all
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps --no-compile
# Without stored bytecode, each job of the workflow takes a second longer to start.
COMPILE := $(BIN)/python -W ignore -m compileall -qq -j 0 -x '/tests?/' src .venv/lib || true
PIN := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --fork-strategy fewest \
	--no-header --no-annotate pyproject.toml

.PHONY: run test test-slow test-lowest benchmarks lint install install-dev pin schema docs

run: install
	$(BIN)/python -m interplay.commands.workflow $(ARGS) --cores $(CORES)

test: install-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 $(ARGS)

test-slow: install-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 -m slow $(ARGS)

# Every command and a whole run, with each dependency at the lower bound that pyproject.toml states.
test-lowest: install-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/lowest
	$(BIN)/uv pip install --quiet --python .venv/lowest --resolution lowest-direct --compile-bytecode --editable . 'pytest>=8' 'hypothesis>=6.130'
	NUMBA_CACHE_DIR=.venv/lowest/numba .venv/lowest/bin/pytest -o addopts= tests/test_smoke.py tests/test_stored_formats.py

# Several hours, on an idle machine. Needs INTERPLAY_DATA.
benchmarks: install-dev
	for name in scan calibration prediction prediction_peers prediction_speed commands em_pass protocol restarts \
		clusters full_scale spin reading pubmed_xml reddit_filter twitter_feeds; do echo "== $$name"; $(BIN)/python benchmarks/$$name.py || exit; done

lint: install-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile workflow
	for config in config.yaml workflow/configs/*.yaml; do $(BIN)/snakemake --lint --configfile $$config || exit; done

install: .venv/installed
install-dev: .venv/installed-dev

.venv/installed: envs/requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("error: Python 3.11 or later is needed; name it, as in: make PYTHON=python3.11")'
	@echo "Installing into .venv, which takes a few minutes the first time."
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(INSTALL) --requirement $< --editable .
	$(COMPILE)
	touch $@

.venv/installed-dev: envs/requirements-dev.txt .venv/installed
	$(INSTALL) --requirement $<
	$(COMPILE)
	touch $@

# After a change to the dependencies in pyproject.toml. ARGS=--upgrade also moves the pins that still fit.
pin: install-dev
	$(PIN) --extra dev --output-file envs/requirements-dev.txt $(ARGS)
	$(PIN) --constraints envs/requirements-dev.txt --output-file envs/requirements.txt

# After a change to src/interplay/settings/.
schema: install
	$(BIN)/python -m interplay.settings.schema > workflow/schemas/config.schema.json

# After a change to the docstring of a public name.
docs: install
	$(BIN)/python docs/generate_api.py > docs/api.md
