PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --compile-bytecode --python $(BIN)/python --constraints requirements.lock
# On Linux, the usual build of torch brings 3 GB of CUDA. If PyTorch's own index is out of reach, pip's is asked.
CPU_TORCH ?= $(INSTALL) --torch-backend cpu torch
HAS_GPU := command -v nvidia-smi >/dev/null
ALL_EXTRAS := celery,dev,langchain,llama-index,s3,sftp,webdav,visual

.PHONY: setup demo check test lint docs reference lock

setup: .venv/.complete

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

define install
	$(INSTALL) $(1)
	$(INSTALL) --quiet --editable '.[chm]' 2>/dev/null || echo "CHM files cannot be read yet: install libchm-dev (Homebrew: chmlib), then run 'make -B setup'."
	test -n "$$KP_PG_BIN$$KP_DATABASE_URL" || command -v micromamba mamba conda >/dev/null || $(INSTALL) --editable '.[postgres]'
	$(BIN)/python -m compileall -q knowledge_pipeline
	touch .venv/.installed
endef

.venv/.installed: pyproject.toml requirements.lock | $(BIN)/uv
	$(HAS_GPU) || $(CPU_TORCH) || $(BIN)/python -m pip install --constraint requirements.lock torch
	$(call install,--editable .)

# torchvision, which the `visual` extra needs, works only beside a torch from the same index.
.venv/.complete: pyproject.toml requirements.lock | $(BIN)/uv
	$(call install,--quiet --reinstall-package torch --editable '.[$(ALL_EXTRAS)]')
	touch $@

demo: .venv/.installed
	$(BIN)/kp ingest samples -l demo
	$(BIN)/kp search -l demo -k 1 "How much can I spend on a hotel in Shanghai?"
	$(BIN)/kp search -l demo -k 1 "工作满十年有几天年假？"
	$(BIN)/kp search -l demo -k 1 "Who do I call when the cold room gets too warm?"

check: lint
	$(BIN)/pytest -m "not slow and not hypothesis" --quiet --numprocesses 3

test: setup
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

lint: setup docs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: setup
	$(BIN)/mkdocs build

reference: setup
	$(BIN)/python docs/generate.py

lock:
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header --no-annotate pyproject.toml -o requirements.lock
