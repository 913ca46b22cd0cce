# Empty means the first interpreter on the path that fits.
PYTHON ?=
# On Linux, PyTorch's default build brings several GB of CUDA. Name its CPU index here to avoid that.
TORCH_INDEX ?=
ARGS ?=
BIN := .venv/bin

.PHONY: run demo test test-quick setup setup-dev lock

run: setup
	@$(BIN)/remem run $(ARGS)

demo: setup
	@$(BIN)/remem demo $(ARGS)

test: setup-dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder $(ARGS)

test-quick: setup-dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile -m "not slow" $(ARGS)

setup: .venv/.installed
setup-dev: .venv/.installed-dev

# Needs uv, which setup installs.
lock:
	@PATH="$(BIN):$$PATH" sh deploy/lock.sh $(ARGS)

$(BIN)/pip:
	@echo "Making a virtual environment in .venv"
	@python=$$(sh deploy/find_python.sh $(PYTHON)) && "$$python" -m venv .venv

.venv/.installed: pyproject.toml requirements.lock | $(BIN)/pip
	@TORCH_INDEX="$(TORCH_INDEX)" sh deploy/install.sh
	@touch $@

.venv/.installed-dev: .venv/.installed
	@echo "Installing the tools for development"
	@$(BIN)/pip install -q -c requirements.lock -e '.[dev]'
	@touch $@
