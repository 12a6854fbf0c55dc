PYTHON ?= python3
RUN := .venv/bin/python -m
INSTALL := $(RUN) pip install --quiet --constraint requirements.txt
# The main job's environment, and the extras that only some targets need.
READY := .venv/.ready
DEV := .venv/.extra-dev
NOTEBOOK := .venv/.extra-notebook

.PHONY: all demo tune notebook test quick lint docs bench setup

all: $(READY)
	$(RUN) snakemake --cores all

demo: $(READY)
	$(RUN) snakemake --cores all --configfile config/demo.yaml

tune: $(READY)
	$(RUN) snakemake --cores all --configfile config/tuned.yaml
	.venv/bin/python scripts/pin_settings.py config/tuned.yaml config/pinned.yaml

notebook: $(NOTEBOOK)
	@test -d results || { echo "There are no results yet. Run make, or make demo, first."; exit 1; }
	JUPYTER_PREFER_ENV_PATH=1 $(RUN) jupyterlab results

test: $(DEV)
	$(RUN) pytest --numprocesses auto

quick: $(DEV)
	$(RUN) pytest --numprocesses auto -m "not slow"

lint: $(DEV)
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy

docs: $(DEV)
	rm -rf build/manual && mkdir -p build/manual
	cp -R README.md CONTRIBUTING.md CHANGELOG.md CITATION.cff benchmarks config docs paper_figures profiles build/manual
	$(RUN) mkdocs build --strict

bench: $(READY)
	.venv/bin/python benchmarks/speed.py
	.venv/bin/python benchmarks/options.py
	.venv/bin/python benchmarks/asynchrony.py
	.venv/bin/python benchmarks/features.py
	.venv/bin/python benchmarks/waiting.py

setup: $(READY)

$(READY): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15))' || { \
		echo "dgetlab needs Python 3.15 or newer, but $(PYTHON) is $$($(PYTHON) --version 2>&1)."; \
		echo "Name a newer one, as in: make PYTHON=python3.15"; exit 1; }
	@$(PYTHON) scripts/check_platform.py
	$(PYTHON) -m venv --clear .venv
	$(INSTALL) --editable '.[slurm]'
	$(RUN) compileall -q src
	touch $@

.venv/.extra-%: $(READY)
	$(INSTALL) --editable '.[$*]'
	touch $@
