# Each target sets up what it needs in a virtual environment.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/python -m pytest -q
BUILD_INPUTS := pyproject.toml setup.py $(wildcard csrc/*.h) csrc/build.py
SANITIZED := build/sanitized
SANITIZERS := -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all

# The tests that reach code in which the back ends differ.
EVALUATION := tests/splines tests/bases tests/embed/test_call*.py tests/embed/test_guarantees.py \
	tests/fitting/test_interpolation.py tests/fitting/test_grid.py tests/test_bad_input.py
# Each core has a test process already.
TESTS := OPENBLAS_NUM_THREADS=1 $(PYTEST) -n auto --dist worksteal

.PHONY: demo test test-checked sanitized test-scipy test-package lint docs bench report clean

demo: $(VENV)/.plot
	$(BIN)/python examples/quickstart.py

# The first run is on the C back end, unless there was no compiler to build it.
test: $(VENV)/.dev
	$(TESTS)
	FASTBSPLINE_BACKEND=numba $(TESTS) -m "not process" $(EVALUATION)

# Again, while numba checks every index, and the C kernel runs under ASan and UBSan.
test-checked: sanitized
	$(CHECKED) FASTBSPLINE_BACKEND=numba $(TESTS) -m "not process" $(ONLY)
	$(CHECKED) FASTBSPLINE_BACKEND=c ASAN_OPTIONS=detect_leaks=0 \
		LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so)" \
		$(TESTS) -m "not process" --capture=sys $(or $(ONLY),$(EVALUATION))

test-checked: CHECKED := NUMBA_BOUNDSCHECK=1 PYTHONSAFEPATH=1 PYTHONPATH=$(SANITIZED)

sanitized: $(SANITIZED)/.built

$(SANITIZED)/.built: $(VENV)/.dev $(wildcard fastbspline/*.py fastbspline/*/*.py)
	rm -rf $(SANITIZED) && mkdir -p $(SANITIZED)
	cp -r fastbspline csrc $(SANITIZED) && rm $(SANITIZED)/fastbspline/runtime/*.so
	CFLAGS="-g1 $(SANITIZERS)" LDFLAGS="$(SANITIZERS)" $(BIN)/python setup.py -q \
		build_ext --force --build-lib $(SANITIZED) --build-temp $(SANITIZED)/temp
	touch $@

test-scipy: $(VENV)/.dev
	$(BIN)/python tests/run_scipy_suite.py

test-package: $(VENV)/.dev
	$(PYTEST) tests/check_package.py

docs: $(VENV)/.dev
	$(BIN)/sphinx-build -q -W docs build/docs

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.bench
	FASTBSPLINE_BACKEND=c $(PYTEST) benchmarks $(ARGS)
	FASTBSPLINE_BACKEND=numba $(PYTEST) benchmarks $(ARGS)

report: bench
	$(BIN)/python benchmarks/startup.py
	$(BIN)/python benchmarks/scaling.py
	$(BIN)/python benchmarks/report.py

clean:
	rm -rf $(VENV) build dist *.egg-info fastbspline/runtime/*.so

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# A stamp file for each extra of pyproject.toml.
$(VENV)/.%: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$*]"
	touch $@
