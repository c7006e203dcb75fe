PYTHON_VERSION := $(shell cat .python-version)
# The estimators alone also run on a newer Python, for which h5py has no build.
NEWEST_PYTHON_VERSION := 3.15
PYTHON ?= $(shell .ci/find-python $(PYTHON_VERSION))
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := pytest -n auto --maxprocesses 4 --dist loadfile
ESTIMATOR_TESTS := tests/engine tests/estimators tests/generative tests/handoff \
	tests/kernels tests/expression/test_scaler.py tests/test_defaults.py \
	tests/test_grid_search.py tests/test_processes.py tests/test_thread_limits.py

require_python = $(or $(1),$(error Python $(2) was not found. Install it with \
	"uv python install $(2)" or "pyenv install $(2)", or from python.org))

.PHONY: demo test test-imblearn test-newest-python check-versions lint doc

demo: $(VENV)/.cli
	$(BIN)/python examples/plot_srbct.py
	$(BIN)/skdeep demo

test: $(VENV)/.test
	$(BIN)/$(PYTEST)

test-imblearn:
	$(MAKE) --no-print-directory VENV=$(VENV)-imblearn $(VENV)-imblearn/.test-imblearn
	$(VENV)-imblearn/bin/$(PYTEST) tests/imbalanced_learn tests/handoff

# The install is not editable, so this also tests the wheel.
test-newest-python:
	"$(call require_python,$(shell .ci/find-python $(NEWEST_PYTHON_VERSION)),$(NEWEST_PYTHON_VERSION))" \
		-m venv $(VENV)-newest
	$(VENV)-newest/bin/pip install --quiet ".[test-estimators]"
	$(VENV)-newest/bin/$(PYTEST) $(ESTIMATOR_TESTS)

check-versions: $(VENV)/.test
	$(BIN)/python .ci/check_versions.py

lint: $(VENV)/.lint $(VENV)/.test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

doc: $(VENV)/.doc
	$(BIN)/sphinx-build -W --keep-going -q doc doc/_build

$(BIN)/python$(PYTHON_VERSION):
	$(if $(wildcard $(BIN)/python),$(error $(VENV) does not use Python \
		$(PYTHON_VERSION). Delete it, or name another directory in VENV))
	"$(call require_python,$(PYTHON),$(PYTHON_VERSION))" -m venv $(VENV)

# Each stamp is named after the extra that it installs.
$(VENV)/.%: setup.cfg | $(BIN)/python$(PYTHON_VERSION)
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
