PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint requirements.lock
# More workers than a small machine has cores, since many tests wait. Threads of BLAS would only spin.
WORKERS ?= 3
PYTEST := OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses $(WORKERS) --dist loadgroup
# Or each process that a test starts compiles the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test quick kernels lint bench lock dev

demo: .venv/base
	$(BIN)/filter-service demo

test: kernels
	$(PYTEST)

quick: kernels
	$(PYTEST) -m "not slow"

kernels: dev
	$(BIN)/python -m tests.compile_kernels

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: dev
	$(BIN)/python -m benchmarks

lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --group dev \
		--no-header --no-annotate --output-file requirements.lock pyproject.toml

dev: .venv/dev

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/base: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL) --editable .
	@touch $@

.venv/dev: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL) --editable . --requirement pyproject.toml --all-extras --group dev
	@touch $@
