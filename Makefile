VENV ?= .venv
PYTHON ?= python3
EXTRAS ?= dev
OUT ?= multirun_outputs
# Further arguments for the target's main command, such as ARGS=wandb.mode=online
ARGS ?=

BIN := "$(abspath $(VENV))/bin"
# One venv may serve several checkouts in turn, so the stamp says what was installed from where.
INSTALLED := $(VENV)/.aebench-$(shell echo '$(CURDIR) $(EXTRAS)' | cat - pyproject.toml $(wildcard setup.py aebench/engine/library.py aebench/engine/kernels/*.[ch]) | cksum | cut -d' ' -f1)
# A file's tests stay in one process, so that they share their fixtures.
PYTEST := $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile
STUDIES ?= $(filter-out demo,$(notdir $(wildcard multirun_outputs/reference/*)))
FLOORS ?= build/floors
EVERY_EXTRA := dev,ray,bench
# pyproject.toml's requires-python, checked before there is a venv that pip could refuse.
SUPPORTED := -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))'
NEEDED := aebench needs Python 3.11 to 3.13

.PHONY: help install demo test test-slow test-gpu lint docs smoke floors regress wheel bench bench-gpu reproduce

help: ## List the targets
	@awk -F':.*## ' '/^[a-z-]+:.*## / {printf "  make %-10s %s\n", $$1, $$2}' Makefile
	@echo "Variables: VENV=$(VENV) PYTHON=$(PYTHON) EXTRAS=$(EXTRAS) OUT=$(OUT) ARGS=$(ARGS)"

install: $(INSTALLED) ## Create the venv, and install aebench into it

$(INSTALLED):
ifeq ($(wildcard $(VENV)/bin/python),)
	@$(PYTHON) $(SUPPORTED) || { echo "$(NEEDED), and $(PYTHON) is another. Try: make PYTHON=python3.13" >&2; exit 1; }
	$(PYTHON) -m venv $(VENV) || { rm -rf $(if $(wildcard $(VENV)),$(VENV)/bin/python,$(VENV)); exit 1; }
endif
	@$(BIN)/python $(SUPPORTED) || { echo "$(NEEDED), and $(VENV) has another. Delete that folder." >&2; exit 1; }
	$(BIN)/python -m pip install --disable-pip-version-check $(PIP_ARGS) -e '.[$(EXTRAS)]'
	rm -f $(VENV)/.aebench-*
	touch $@

demo: install ## Compare five methods on series that sktime ships, and write the report
	$(BIN)/aebench experiment=demo output_dir=$(OUT)/demo $(ARGS)
	@$(BIN)/aebench-report $(OUT)/demo

test: install ## Run the quick tests, which cover every package
	$(PYTEST) -m 'not slow and not real_data' $(ARGS)

test-slow: install ## Run the others; with AEBENCH_DATA set, also those on the real data sets
	$(PYTEST) -m 'slow or real_data' $(ARGS)

test-gpu: install ## Run the tests that need CUDA
	@$(BIN)/python -c "import sys, torch; torch.cuda.is_available() or sys.exit('CUDA finds no GPU.')"
	$(BIN)/pytest -q -m gpu $(ARGS)

# mypy cannot follow pyproject.toml's package-dir, so it reads links that are laid out like the wheel.
lint: install ## Check style and types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/typed && mkdir -p build/typed/aebench
	ln -s $(abspath $(wildcard aebench/*) conf datamodules) build/typed/aebench
	ln -s $(abspath $(wildcard hydra_plugins benchmarks)) build/typed
	cd build/typed && $(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache *

docs: install ## Build the manual into build/site; a broken link fails
	$(BIN)/mkdocs build --strict $(ARGS)

smoke: install ## Run every method and data family briefly, on small generated files
	rm -rf $(OUT)/smoke
	$(BIN)/python tests/sweep/smoke_data.py $(OUT)/smoke/data
	AEBENCH_DATA=$(OUT)/smoke/data AEBENCH_OFFLINE=1 $(BIN)/aebench experiment=smoke output_dir=$(OUT)/smoke $(ARGS)
	@$(BIN)/aebench-report $(OUT)/smoke

floors: ## Run smoke on the lowest declared versions, in a venv of its own; needs Python 3.11
	mkdir -p $(FLOORS)
	$(PYTHON) .ci/floors.py >$(FLOORS)/floors.txt
	$(MAKE) smoke VENV=$(FLOORS) EXTRAS=$(EVERY_EXTRA) PIP_ARGS="-c $(FLOORS)/floors.txt"

regress: install ## Train the demo afresh, and fail if it is worse than the stored one
	rm -rf $(OUT)/regress
	$(BIN)/aebench experiment=demo output_dir=$(OUT)/regress wandb.mode=disabled $(ARGS)
	$(BIN)/aebench-report $(OUT)/regress --against multirun_outputs/reference/demo

wheel: install ## Build the wheel into dist/, and run it outside the checkout
	rm -rf dist
	$(BIN)/python -m build --outdir dist . >/dev/null
	.ci/check-wheel $(BIN)/python dist/*.whl

bench: install ## Time stacks against one job a trial; EXTRAS=dev,bench adds JAX and Pythae
	$(BIN)/python -m benchmarks $(ARGS)

bench-gpu: install ## The same on a GPU
	$(BIN)/python -m benchmarks --device cuda $(ARGS)

reproduce: install ## Run and report the studies in docs/results; run it again to continue
	@for study in $(STUDIES); do \
		echo "== $$study"; \
		$(BIN)/aebench experiment=$$study output_dir=$(OUT)/$$study $(ARGS) && $(BIN)/aebench-report $(OUT)/$$study; \
		case $$? in 0) ;; 1 | 2) unfinished="$$unfinished $$study" ;; *) exit 1 ;; esac; \
	done; \
	[ -z "$$unfinished" ] || { echo "Unfinished:$$unfinished" >&2; exit 1; }
