PYTHON ?= python3
# On Linux, PyTorch's default build brings several GB of CUDA. Name its CPU index here to avoid that.
TORCH_INDEX ?=
ARGS ?=
BIN := .venv/bin

.PHONY: run demo test setup setup-dev

run: setup
	$(BIN)/remem run $(ARGS)

demo: setup
	$(BIN)/remem demo $(ARGS)

test: setup-dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile $(ARGS)

setup: .venv/.installed
setup-dev: .venv/.installed-dev

.venv/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.12")'
	@echo "Installing into .venv. The first time takes a few minutes."
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install -q $(if $(TORCH_INDEX),--index-url $(TORCH_INDEX)) $$(grep -o 'torch==[0-9.]*' pyproject.toml)
	@$(BIN)/pip install -q -e .
	@touch $@

.venv/.installed-dev: .venv/.installed
	@$(BIN)/pip install -q -e '.[dev]'
	@touch $@
