# make train-all [LOGS='logs/*.jsonl'] [LABELS=train.jsonl] [RECIPE=default] [WORKDIR=out]

# PYTHON only bootstraps uv, which finds or downloads the interpreter in .python-version.
PYTHON ?= python3
VENV ?= .venv
WORKDIR ?= out
RECIPE ?= default
# A requirement that overrides the locked torch version, such as torch==2.15.0.
TORCH ?=
# A value of uv's --torch-backend, such as cpu or cu130. If empty, torch comes from the default index.
TORCH_BACKEND ?= auto

PYTHON_VERSION := $(shell cat .python-version)
LOCK := constraints.txt
UV := .uv/bin/uv
UV_INSTALL := $(UV) pip install --quiet --python $(VENV)
TORCH_REQUIREMENT = $(or $(TORCH),$(shell grep -o '^torch==[^ ]*' $(LOCK)))
TORCH_OPTIONS := --constraints $(VENV)/constraints.txt --overrides $(VENV)/overrides.txt
BIN := $(VENV)/bin
PAIRS := $(BIN)/pairs
SAMPLE := $(WORKDIR)/sample

# Without LOGS, go on from the user's work in WORKDIR, and use the sample if there is none.
ON_SAMPLE := $(if $(LOGS),,$(shell \
	if [ -f $(WORKDIR)/mine.manifest.json ]; then grep -lF '"$(realpath $(WORKDIR))/sample/log.jsonl"' $(WORKDIR)/mine.manifest.json; \
	elif [ ! -f $(WORKDIR)/import.manifest.json ]; then echo yes; fi))
ifneq ($(ON_SAMPLE),)
RECIPE := quick
LOGS := $(SAMPLE)/log.jsonl
LABELS ?= $(SAMPLE)/labels.jsonl
train-all: $(SAMPLE)/log.jsonl
endif

.PHONY: train-all install install-core lock test bench fit
.DEFAULT_GOAL := train-all

train-all: install
ifneq ($(ON_SAMPLE),)
	@echo "No LOGS given and no work of yours in $(WORKDIR)/: using the synthetic sample log."
endif
	$(PAIRS) run $(RECIPE) $(LOGS) $(if $(LABELS),--labels $(LABELS)) --workdir $(WORKDIR)
	$(if $(LABELS),,@echo "No LABELS=FILE given, so this run ends after stage 2.")

install: $(VENV)/.installed

# Mining, rules, search and inference, without torch.
install-core: $(VENV)/.core

# The lock is applied as constraints, so it installs nothing by itself. It omits the CUDA packages, because each
# build of torch requires its own versions of them, or none.
lock: | $(UV)
	$(UV) pip compile pyproject.toml --quiet --upgrade --universal --all-extras --python-version $(PYTHON_VERSION) \
		--no-annotate --custom-compile-command 'make lock' --output-file .uv/$(LOCK)
	grep -Ev '^(cuda-|nvidia-|triton==)' .uv/$(LOCK) > $(LOCK)

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses 2 --dist loadfile

# BENCH picks benchmarks by name; PAIRS_BENCH_DIR says where their data is.
bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks $(BENCH)

fit: $(VENV)/.bench
	$(BIN)/python -m benchmarks.fitting.phoneme_rules
	$(BIN)/python -m benchmarks.fitting.scorer

$(UV):
	$(PYTHON) -m venv --clear .uv
	.uv/bin/pip install --quiet 'uv>=0.14.1'

# Replaces VENV only if its interpreter is missing or has another version.
$(VENV)/.python-$(PYTHON_VERSION): | $(UV)
	$(BIN)/python --version 2>/dev/null | grep -qF 'Python $(PYTHON_VERSION).' \
		|| $(UV) venv --quiet --clear --seed --python $(PYTHON_VERSION) $(VENV)
	@touch $@

$(VENV)/.core: pyproject.toml $(LOCK) $(VENV)/.python-$(PYTHON_VERSION) | $(UV)
	$(UV_INSTALL) --constraints $(LOCK) --editable .
	@touch $@

# With TORCH_BACKEND=auto, a dry run without retries first checks that PyTorch's index has a matching build.
$(VENV)/.installed: $(VENV)/.core
	@grep -v '^torch==' $(LOCK) > $(VENV)/constraints.txt
	@echo '$(TORCH_REQUIREMENT)' > $(VENV)/overrides.txt
	@backend='$(TORCH_BACKEND)'; \
	if [ "$$backend" = auto ] && ! UV_HTTP_RETRIES=0 UV_HTTP_CONNECT_TIMEOUT=5 $(UV_INSTALL) --torch-backend auto \
		--dry-run --reinstall --no-deps '$(TORCH_REQUIREMENT)' 2>/dev/null; then \
		echo "PyTorch's index is unreachable or lacks $(TORCH_REQUIREMENT): using the default index (on Linux, with CUDA)."; \
		backend=; \
	fi; \
	echo "Installing the train and dev extras in $(VENV)."; \
	$(UV_INSTALL) $(TORCH_OPTIONS) $${backend:+--torch-backend $$backend} --editable '.[train,dev]'
	@touch $@

$(VENV)/.bench: $(VENV)/.installed
	$(UV_INSTALL) --constraints $(LOCK) --editable '.[bench]'
	@touch $@

$(SAMPLE)/log.jsonl: | install
	$(BIN)/python -m pairs.sample $(SAMPLE)
