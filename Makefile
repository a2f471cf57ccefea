PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin

.PHONY: demo test test-packaging lint constraints

demo: .venv/installed
	$(BIN)/starcast demo --port $(PORT)

test: .venv/installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

test-packaging: .venv/installed-dev
	$(BIN)/pytest -m packaging

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

constraints:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.14 --upgrade --no-header \
		--no-annotate --quiet -o constraints.txt

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	touch $@
