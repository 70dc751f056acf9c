PYTHON ?= python3
BIN := .venv/bin
# pip would compile every file on one core, which is half of the time that installing takes.
SELDOM_IMPORTED := /(tests|rllib|kernels|_inductor|onnx)/|transformers/models/(?!auto/)
PARALLEL := --numprocesses 3 --dist loadfile
RESOLUTION ?= lowest-direct
SERVERS ?= .venv/servers
CONDA ?= $(firstword $(shell command -v micromamba; command -v mamba; command -v conda; true) micromamba)

.PHONY: install demo test test-quick test-bounds test-servers docs lint bench constraints

install: .venv/has-dev

# Installs an extra in the tested versions, and again only when those change.
.venv/has-%: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable ".[$*]"
	$(BIN)/python -m compileall -qq -j 0 -x '$(SELDOM_IMPORTED)' src .venv/lib || true
	touch $@

demo: .venv/has-local
	$(BIN)/crosslens demo

test: install
	$(BIN)/pytest $(PARALLEL)

test-quick: .venv/has-test
	$(BIN)/pytest $(PARALLEL) -p tests.quick

# The quick tests, on the oldest versions that pyproject.toml allows or with RESOLUTION=highest.
test-bounds: .venv/has-test
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(PYTHON) .venv/bounds
	$(BIN)/uv pip install --quiet --python .venv/bounds --compile-bytecode \
		--resolution $(RESOLUTION) --editable ".[test]" 'huggingface-hub>=2'
	.venv/bounds/bin/pytest $(PARALLEL) -p tests.quick

# The servers run where there is no network but loopback, so none of them can call home.
test-servers: install $(SERVERS)/ready
	CROSSLENS_SERVERS=$(abspath $(SERVERS)) unshare --net --map-root-user \
		sh -c 'ip link set lo up && exec $(BIN)/pytest tests/servers'

# vLLM borrows PyTorch from .venv. The two conda packages clash, so each has its own folder.
$(SERVERS)/ready: tests/servers/vllm.txt tests/servers/stand_ins.py | install
	$(CONDA) create -q -y -p $(abspath $(SERVERS))/llama.cpp -c conda-forge 'llama.cpp=*=cpu*'
	$(CONDA) create -q -y -p $(abspath $(SERVERS))/ollama -c conda-forge 'ollama=0.24.*=cpu*'
	$(BIN)/python -m venv $(SERVERS)/vllm
	$(BIN)/python -c 'import numpy; print(numpy.__path__[0] + "/..")' \
		> $$(echo $(SERVERS)/vllm/lib/python3*/site-packages)/borrowed.pth
	$(SERVERS)/vllm/bin/pip install --quiet --no-compile --no-deps --requirement $<
	$(SERVERS)/vllm/bin/python tests/servers/stand_ins.py $(SERVERS)/models
	touch $@

docs: .venv/has-docs
	$(BIN)/mkdocs build

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install $(SERVERS)/ready
	CROSSLENS_SERVERS=$(abspath $(SERVERS)) $(BIN)/python -m bench

# Pins what is installed now, but not PyTorch's CUDA libraries, which depend on the platform.
constraints:
	@test -f .venv/has-dev || { echo 'Run `make install` first, or most pins would be lost.'; exit 1; }
	$(BIN)/python -m pip list --format freeze --exclude-editable --exclude pip --exclude setuptools \
		| grep -viE '^(nvidia-|cuda-|triton|uv=)' > constraints.txt
