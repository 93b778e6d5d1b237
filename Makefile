# Every target sets up what it needs, given Python 3.11 or later and Java 17 or later.
PYTHON ?= python3
BIN := .venv/bin
DEMO := out/demo
NAME := fit_peers abtest_speed fit_scale

.PHONY: help install java demo test test-cluster lint dist bench lock clean

help:  ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-13s %s\n", $$1, $$2}' Makefile

install: java .venv/compiled  ## Install the locked versions into .venv, with Delta's JARs
	@$(BIN)/cezij jars > /dev/null

demo: install  ## Simulate a game, run the pipeline on its logs, and compare with the truth
	$(BIN)/cezij simulate $(DEMO)
	$(BIN)/cezij run $(DEMO)/config.yaml
	$(BIN)/python -m benchmarks.recovery $(DEMO)

test: install  ## Run the tests; those on real logs need CEZIJ_DATA to name their folder
	$(BIN)/python -m pytest -q

test-cluster: dist  ## Run the long checks: a standalone cluster, kills, and clean installs
	$(BIN)/python -m pytest -v tests/cluster

lint: .venv/installed  ## Check style, types and the order of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

dist: install  ## Build what spark-submit needs into dist/
	rm -rf dist
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist .
	cp dist/cezij-*.whl dist/cezij.zip
	cp requirements.lock dist/constraints.txt
	mkdir dist/jobs dist/jars
	cp jobs/*.py dist/jobs
	$(BIN)/cezij jars | tr , '\n' | while read -r jar; do cp "$$jar" dist/jars; done

bench: install  ## Run the headline benchmarks; NAME=coverage runs another, NAME=list lists them
ifeq ($(NAME),list)
	@grep -l __main__ benchmarks/*.py | while read -r file; do \
	  printf '%-20s %s\n' "$$(basename "$$file" .py)" "$$(head -n 1 "$$file" | tr -d '"')"; \
	done
else
	$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[bench]'
	for name in $(NAME); do $(BIN)/python -m benchmarks.$$name $(ARGS) || exit; done
endif

lock: .venv/installed  ## Resolve pyproject.toml into requirements.lock, keeping what still fits
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --universal --python-version 3.11 \
	  --no-header --no-annotate --output-file requirements.lock

clean:  ## Remove what the other targets made
	rm -rf .venv dist $(DEMO)

java:
	@"$${JAVA_HOME:+$$JAVA_HOME/bin/}java" -version 2>&1 | grep -Eq 'version "(1[7-9]|[2-9][0-9])' || { \
	  echo "Spark needs Java 17 or later, on PATH or in JAVA_HOME. To get it:"; \
	  echo "  Debian, Ubuntu:  sudo apt install openjdk-17-jre-headless"; \
	  echo "  Fedora:          sudo dnf install java-21-openjdk-headless"; \
	  echo "  macOS:           brew install --cask temurin@21"; \
	  exit 1; }

.venv/installed: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
	  echo "cezij needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12"; exit 1; }
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[dev]'
	touch $@

.venv/compiled: .venv/installed $(shell grep -rl --include='*.py' '^@compiled' cezij_core)
	$(BIN)/cezij compile
	touch $@
