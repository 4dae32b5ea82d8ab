PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin

.PHONY: demo test test-faults install lint wheel gpu-check

demo: install
	$(BIN)/pacact serve --demo --port $(PORT)

test: lint
	$(BIN)/pytest -n 2 --dist loadgroup

test-faults: install
	$(BIN)/pytest tests/faults tests/service/test_limits.py -m 'slow or not slow' -n 2 --dist loadgroup

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

gpu-check: install
	$(BIN)/python benchmarks/gpu_check.py

wheel: install
	$(BIN)/hatchling build -t wheel

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	@echo "Installing into .venv; the first time takes a few minutes."
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
