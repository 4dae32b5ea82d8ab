PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin
export PEERS ?= .peers
PEER_PYTHON ?= 3.12

.PHONY: demo test test-docs pictures results test-faults test-slurm test-firefox test-figures test-peers test-lowest bench peers install lint wheel gpu-check

demo: install
	$(BIN)/pacact serve --demo --port $(PORT)

test: lint
	$(BIN)/pytest -n 2 --dist loadgroup

test-faults: install
	$(BIN)/pytest tests/faults tests/service/test_bucket.py tests/service/test_client.py tests/service/test_stack.py tests/engine/test_plugins.py tests/engine/test_own_tasks.py tests/service/test_compose.py tests/service/test_form_with_plugin.py tests/service/test_limits.py tests/service/test_backup.py tests/service/test_trials.py tests/service/test_trials_in_bucket.py tests/service/test_stored_homes.py tests/engine/test_uploaded_runs.py tests/engine/test_effects.py tests/engine/test_learning.py tests/engine/test_residual.py tests/engine/test_rendering.py tests/engine/test_stages.py tests/engine/test_side_by_side.py tests/engine/test_paper.py tests/engine/test_cell_task.py tests/service/test_cells.py tests/browser/test_cell_page.py -m 'slow or not slow' -n 2 --dist loadgroup

# Needs root and Debian's slurm-wlm. Slurm listens on every interface, so it gets a network with only loopback.
# It resolves no name unless the machine has an address beside 127.0.0.1.
test-slurm: install
	unshare --net --uts sh -c 'hostname localhost && ip link set lo up && ip address add 127.0.0.2 dev lo && $(BIN)/pytest tests/slurm -m slow'

test-docs: install
	$(BIN)/pytest tests/docs -m 'slow or not slow' -n 2

# Needs pdflatex: Debian's texlive-latex-base and texlive-latex-recommended.
test-figures: install
	$(BIN)/pytest tests/engine/test_figure_layout.py tests/engine/test_latex.py tests/service/test_report_layout.py -m 'slow or not slow' -n 2

# Needs firefox and geckodriver on PATH, and FFmpeg's libraries, with which Firefox plays H.264.
test-firefox: install
	$(BIN)/pytest tests/firefox -m slow

test-peers: install peers
	$(BIN)/pytest tests/peers -m peers -n 2 -rP --show-capture=stdout

# Outside CI: each dependency at its lower bound. The test tools may not raise any of them. TESTS picks some tests.
lowest := $(PEERS)/lowest
test-lowest: install
	$(BIN)/uv venv --quiet --seed --allow-existing --python $(BIN)/python $(lowest)
	$(BIN)/uv pip install --quiet --python $(lowest) --resolution lowest-direct --requirement pyproject.toml
	$(BIN)/uv pip freeze --quiet --python $(lowest) --exclude-editable > $(lowest)/versions.txt
	$(BIN)/uv pip install --quiet --python $(lowest) --constraint $(lowest)/versions.txt --editable '.[dev]'
	$(lowest)/bin/pytest -W ignore::DeprecationWarning $(TESTS)

bench: install peers
	$(BIN)/python -m benchmarks $(SUITES)

peers: $(PEERS)/lerobot/.installed $(PEERS)/mlflow/.installed $(PEERS)/openpi/.installed $(PEERS)/sb3/.installed
	for name in pusht aloha robosuite; do $(BIN)/pacact task install $$name --home $(PEERS)/home || exit; done

lerobot := 'lerobot[dataset,training,diffusion,aloha,pusht]==0.7.1' torch==2.14.1 torchvision==0.29.1
mlflow := 'mlflow==3.19.*'
sb3 := stable-baselines3==2.9.2 gym-pusht==0.1.8 torch==2.14.1
openpi := openpi-client==0.1.2 typing-extensions

# Each peer gets its own Python 3.12, which uv finds or fetches unless PEER_PYTHON is its path. They take about 10 GB.
$(PEERS)/%/.installed: | install
	$(BIN)/uv venv --quiet --allow-existing --python $(PEER_PYTHON) $(@D)
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(@D) $($*)
	touch $@

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

# RUN is the folder of a finished `pacact run` of the tutorial's spec.
pictures: install
	$(BIN)/python docs/make_animation.py $(RUN)
	$(BIN)/python docs/make_screenshots.py $(RUN)

# Runs the results page's specs, which takes hours, and writes its tables. With RUNS, it only reads those folders.
results: install
	$(BIN)/python -m benchmarks.results $(RUNS)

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
