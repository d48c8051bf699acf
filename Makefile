# Each target sets up what it needs in a virtual environment.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/python -m pytest -q
BUILD_INPUTS := pyproject.toml setup.py $(wildcard csrc/*.h) csrc/build.py
SANITIZED := build/sanitized
SANITIZERS := -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all

.PHONY: demo test test-checked lint bench clean

demo: $(VENV)/.plot
	$(BIN)/python examples/quickstart.py

# The same tests on each back end.
test: $(VENV)/.dev
	FASTBSPLINE_BACKEND=c $(PYTEST) -n auto
	FASTBSPLINE_BACKEND=numba $(PYTEST) -n auto

# The same tests again: numba checks every index, and the C kernel runs under ASan and UBSan.
test-checked: $(VENV)/.dev
	rm -rf $(SANITIZED) && mkdir -p $(SANITIZED)
	cp -r fastbspline csrc $(SANITIZED) && rm $(SANITIZED)/fastbspline/runtime/*.so
	CFLAGS="-g $(SANITIZERS)" LDFLAGS="$(SANITIZERS)" $(BIN)/python setup.py -q \
		build_ext --force --build-lib $(SANITIZED) --build-temp $(SANITIZED)/temp
	$(CHECKED) FASTBSPLINE_BACKEND=c ASAN_OPTIONS=detect_leaks=0 \
		LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so)" \
		$(PYTEST) -n auto -m "not process" --capture=sys
	$(CHECKED) FASTBSPLINE_BACKEND=numba $(PYTEST) -n auto -m "not process"

test-checked: CHECKED := NUMBA_BOUNDSCHECK=1 PYTHONSAFEPATH=1 PYTHONPATH=$(SANITIZED)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.bench
	FASTBSPLINE_BACKEND=c $(PYTEST) benchmarks $(ARGS)
	FASTBSPLINE_BACKEND=numba $(PYTEST) benchmarks $(ARGS)

clean:
	rm -rf $(VENV) build dist *.egg-info fastbspline/runtime/*.so

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# A stamp file for each extra of pyproject.toml.
$(VENV)/.%: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$*]"
	touch $@
