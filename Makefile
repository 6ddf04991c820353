PYTHON ?= python3
VENV ?= .venv
# The release that the tests run on. Name another build with, say, TORCH="torch --index-url ...".
TORCH ?= torch==2.13.0
OLD_VENV ?= .venv-minimums
# Paths or options for pytest; by default, every test.
TESTS ?=
BIOME ?= npx --yes @biomejs/biome@2.6.12
BIN := $(VENV)/bin

.PHONY: demo test test-gpu test-minimums lint

demo: $(VENV)/.installed
	$(BIN)/camvig generate assets/coffee.jpg --preset orbit -o demo.mp4

test: $(VENV)/.installed-test
	$(BIN)/pytest -ra $(TESTS)

# Compares every CUDA path with the CPU. Without a CUDA GPU, all of it is skipped.
test-gpu: $(VENV)/.installed-test
	$(BIN)/pytest -ra tests/gpu

test-minimums: $(OLD_VENV)/.installed-minimums
	$(OLD_VENV)/bin/pytest -ra $(TESTS)

# The nodes import the core as a sibling inside the pack, whose folder may have any name,
# so mypy is shown the checkout under one that is an identifier.
lint: $(VENV)/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIOME) ci --error-on-warnings
	$(BIN)/lint-imports
	$(BIN)/mypy
	links=$$(mktemp -d) && trap 'rm -r "$$links"' EXIT && ln -s "$$PWD" "$$links/pack" && \
		MYPYPATH="$$links" $(BIN)/mypy -p pack.camvig_nodes

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install $(TORCH)
	$(BIN)/pip install -e .
	touch $@

$(VENV)/.installed-test: $(VENV)/.installed
	$(BIN)/pip install -e ".[train,test]"
	touch $@

# Each "name>=version" among the package's dependencies is held to exactly that version.
$(OLD_VENV)/.installed-minimums: pyproject.toml
	$(PYTHON) -m venv $(OLD_VENV)
	sed -n '/^dependencies/,/^]/s/ *"\(.*\)>=\(.*\)",/\1==\2/p' $< > $(OLD_VENV)/minimums.txt
	$(OLD_VENV)/bin/pip install -r $(OLD_VENV)/minimums.txt -e ".[train,test]"
	touch $@
