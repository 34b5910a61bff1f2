PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraints requirements.lock

.PHONY: setup demo check test lint lock

setup: .venv/.installed

.venv/.installed: pyproject.toml requirements.lock
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/python -m pip install --quiet uv; }
	$(INSTALL) --editable '.[celery,dev,langchain,llama-index,s3,visual]'
	$(INSTALL) --editable '.[chm]' 2>/dev/null || echo "CHM files cannot be read yet: install libchm-dev (Homebrew: chmlib), then run 'make -B setup'."
	test -n "$$KP_PG_BIN$$KP_DATABASE_URL" || command -v micromamba mamba conda >/dev/null || $(INSTALL) --editable '.[postgres]'
	$(BIN)/python -m compileall -q knowledge_pipeline
	touch $@

demo: setup
	$(BIN)/kp ingest samples -l demo
	$(BIN)/kp search -l demo -k 1 "How much can I spend on a hotel in Shanghai?"
	$(BIN)/kp search -l demo -k 1 "工作满十年有几天年假？"
	$(BIN)/kp search -l demo -k 1 "Who do I call when the cold room gets too warm?"

check: lint
	$(BIN)/pytest --quick -m "not hypothesis" --quiet --numprocesses 3

test: setup
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lock:
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header --no-annotate pyproject.toml -o requirements.lock
