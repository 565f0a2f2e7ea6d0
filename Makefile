PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

CLOUD := snowflake bigquery databricks
ORCHESTRATORS := airflow dagster

.PHONY: install demo format lint test test-browser test-warehouses test-live check docs bench postgres
.PHONY: test-dbt test-faults $(CLOUD:%=test-%) test-orchestrators $(ORCHESTRATORS:%=test-%)

install: .venv/.installed

demo: .venv/.installed
	rm -rf build/demo
	@$(BIN)/tablehealth demo build/demo
	@echo "Run '. $(BIN)/activate' first, to put tablehealth on your PATH."

format: .venv/.installed-dev
	$(BIN)/ruff format
	$(BIN)/ruff check --fix

lint: .venv/.installed-dev
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

test: lint postgres
	$(BIN)/pytest -q --numprocesses auto --maxprocesses 4 $(ARGS)

test-dbt: .testbeds/dbt/.installed

test-dbt test-faults: test-%: .venv/.installed-dev postgres
	$(BIN)/pytest -q --numprocesses auto --maxprocesses 4 tests/$* $(ARGS)

test-warehouses: $(CLOUD:%=test-%)

$(CLOUD:%=test-%): test-%: .venv/.installed-dev .testbeds/%/.installed
	sh testbeds/isolated.sh $(BIN)/pytest -q --warehouse $* $(ARGS)

test-bigquery: .testbeds/googlesql/.installed

test-orchestrators: $(ORCHESTRATORS:%=test-%)

# The main suite's conftest.py needs packages that these environments lack.
$(ORCHESTRATORS:%=test-%): test-%: .testbeds/%/.installed
	sh testbeds/isolated.sh .testbeds/$*/bin/pytest -q --confcutdir tests/orchestrators \
		tests/orchestrators/test_$*.py $(ARGS)

$(ORCHESTRATORS:%=.testbeds/%/.installed): pyproject.toml constraints.txt

test-live: .venv/.installed-dev
	@test -n "$(TARGET)" || { echo "Name a target of your profiles.yml: TARGET=dev"; exit 2; }
	$(if $(PROFILE),DBT_PROFILE='$(PROFILE)') $(BIN)/pytest -q --live '$(TARGET)' $(ARGS)

test-browser: .venv/.installed-dev postgres
	@command -v chromium > /dev/null || sh testbeds/install_package.sh chromium Chromium
	$(BIN)/pytest -q tests/browser $(ARGS)

check: test test-dbt test-faults test-browser test-warehouses test-orchestrators

docs: .venv/.installed-dev
	$(BIN)/python -m docs.generate

bench: .venv/.installed-dev postgres
	$(BIN)/python -m compileall -q tablehealth adapters  # As pip does for the peers.
	$(BIN)/python -m benchmarks.compare $(ARGS)
	$(if $(ARGS),,$(BIN)/python -m benchmarks.scale)

postgres:
	@$(PYTHON) testbeds/postgres.py || sh testbeds/install_package.sh postgresql "PostgreSQL 14 or later"

.PRECIOUS: .testbeds/%/.installed
.testbeds/%/.installed: testbeds/install.sh
	PYTHON=$(PYTHON) sh testbeds/install.sh $*
	@touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[server]'
	@touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[all,dev]'
	@touch .venv/.installed $@
