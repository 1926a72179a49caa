# Each target does its own set-up. Nothing is installed outside this folder and ~/.cache/gpufleet*.

PYTHON ?= python3
VENV := $(CURDIR)/.venv
LAB := PYTHONPATH="$(CURDIR)/tests" python -m lab
export PATH := $(VENV)/bin:$(PATH)
# Tests start Python thousands of times. Each module is compiled once, when it is first imported.
unexport PYTHONDONTWRITEBYTECODE
SIDE_BY_SIDE := --no-print-directory --jobs=2 --output-sync

.PHONY: run package test test-hosts lint unit unit-all unit-3.7 integration molecule test-real test-guest test-gpu bench breakage fuzz kills sequences test-newest manual tables clean

# With INVENTORY=hosts.ini, runs gpu.yml there. Without, installs cuDNN into .demo/. ARGS go to ansible-playbook.
run: .venv/.run
	ansible-playbook -i "$(or $(INVENTORY),examples/demo.yml)" gpu.yml $(ARGS)

# The command `gpufleet`, in dist/: a wheel, and gpufleet.pyz, which needs only Python 3.10.
package: .venv/.run
	rm -rf dist
	pip wheel --quiet --no-deps --wheel-dir dist .
	python -m tools.pyz dist/gpufleet-*.whl dist/gpufleet.pyz

# The quick tiers. They need no root, and download only the Python packages of .venv.
test: .venv/.test
	$(MAKE) $(SIDE_BY_SIDE) lint unit-all

# The playbooks on throwaway hosts, which need root and a cache of 12 GB. Each tier prints when it ends.
test-hosts: .venv/.test
	$(MAKE) $(SIDE_BY_SIDE) integration unit-3.7 molecule

lint: .venv/.test
	ruff check .
	ruff format --check .
	mypy
	ansible-lint
	$(LAB) galaxy

unit: unit-all unit-3.7

unit-all: .venv/.test
	pytest -q -n 2 tests/unit

unit-3.7: .venv/.test
	$(LAB) pytest-3.7 -q tests/unit/host

integration: .venv/.test
	pytest -q -n 2 tests/integration

molecule: .venv/.test
	$(LAB) molecule test --all

# Outside CI. docs/testing.md says what each needs.
test-real: .venv/.test
	pytest -q tests/real

test-guest: .venv/.test
	pytest -q tests/guest

# NAME=install runs one module of tests/bench.
bench: .venv/.test
	PYTHONPATH="$(CURDIR)/tests" python -m bench $(NAME)

test-newest: .venv/.test
	pytest -q tests/newest

# Rewrites the manual's reference of variables and findings.
manual: .venv/.test
	python -m tools.manual

# Rewrites the generated tables. MIRROR is a mirror's URL, or a folder of manifests. BULLETINS is a copy of NVIDIA's
# repository product-security; with that alone, only the table of security bulletins is rewritten, offline.
tables: .venv/.test
	python -m tools.tables $(if $(MIRROR),--mirror "$(MIRROR)") $(if $(BULLETINS),--bulletins "$(BULLETINS)")

sequences: .venv/.test
	$(LAB) sequences $(or $(COUNT),1000)

breakage: .venv/.test
	PYTHONPATH="$(CURDIR)/collections:$(CURDIR)/tests" python -m lab.breakage $(or $(COUNT),100) $(or $(SEED),1)

kills: .venv/.test
	$(LAB) kills $(or $(COUNT),1000)

# SECONDS for each parser of tests/fuzz/targets.py, or for those in NAME.
fuzz: .venv/.test
	$(LAB) fuzz $(or $(SECONDS),60) $(NAME)

# With the Python at hand, which must have pytest, PyYAML and a framework: it installs nothing.
test-gpu:
	$(PYTHON) -m pytest -q -s tests/gpu

clean:
	rm -rf .venv .demo .ansible dist gpu-report .*_cache

.venv/.run: requirements.txt meta/requirements.txt
	test -d .venv || $(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet -r requirements.txt
	touch $@

.venv/.test: requirements-dev.txt .venv/.run
	.venv/bin/pip install --quiet --no-compile -r requirements-dev.txt
	touch $@
