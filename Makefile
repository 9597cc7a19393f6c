PYTHON ?= python3
BIN := .venv/bin

BIOME := .venv/node_modules/.bin/biome
PEERS := benchmarks/.peers

.PHONY: demo test lint docs benchmark weights

demo: .venv/installed
	$(BIN)/roadcast demo

# Two workers share two cores, so neither they nor the servers that they start may take both.
test: lint docs
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	test ! -x $(BIOME) || $(BIOME) check

docs: .venv/installed
	$(BIN)/zensical build --strict --clean

# docs/pretrained.md says what DATA must hold.
weights: .venv/installed
	$(BIN)/python -m roadcast.pretraining "$(DATA)"

# It resumes. PARTS names some parts, and FRESH=1 repeats those that have finished.
benchmark: $(PEERS)/installed
	$(PEERS)/bin/python benchmarks/run.py $(PARTS) $(if $(FRESH),--fresh)

$(PEERS)/installed: pyproject.toml benchmarks/requirements.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet torch==2.13.0 --editable '.[serve]' httpx -r benchmarks/requirements.txt
	$(PEERS)/bin/pip install --quiet --no-deps basicts==1.1.0 easy-torch==1.3.3
	touch $@

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.13.0 --editable '.[dev]'
	! command -v npm >/dev/null || npm install --silent --prefix .venv @biomejs/biome@2.6.12
	touch $@
