# `make serve` and `make test` each do all their own set-up, in .venv.
# DEVICE=cpu|cuda|ascend overrides the detection; ARGS goes to the server or to pytest.

PYTHON ?= python3
DEVICE ?= $(shell if [ -e /dev/davinci_manager ]; then echo ascend; \
                  elif nvidia-smi -L >/dev/null 2>&1; then echo cuda; else echo cpu; fi)
BIN := .venv/bin
UV := $(or $(shell command -v uv),.tools/uv/bin/uv)
INSTALLED := .venv/installed-$(DEVICE)

.PHONY: serve test lint install libnuma

serve: install
	$(BIN)/ocrserve serve $(ARGS)

# One process takes the tests that start an engine, while another takes the rest.
test: install
	$(BIN)/pytest -n 2 --dist loadgroup --no-loadscope-reorder $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(if $(filter cpu,$(DEVICE)),libnuma) $(INSTALLED)

.tools/uv/bin/uv:
	$(PYTHON) -m pip install --quiet --target .tools/uv uv \
	  || { echo "pip is needed once, to fetch uv: apt-get install python3-pip"; exit 1; }

# On Ascend, vLLM and torch-npu are the image's own. uv cannot see through to them, and would
# install second copies of what they pin, so pip does the work there.
.venv/installed-ascend: pyproject.toml
	$(PYTHON) -m venv --system-site-packages .venv
	$(BIN)/pip install --quiet "pip>=25.1"
	$(BIN)/pip install --editable ".[ascend]" --group dev
	touch $@

# Bytecode is compiled here, or the engine would do it during its first start.
.venv/installed-%: pyproject.toml cpu-overrides.txt | $(UV)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) .venv
	$(UV) pip install --python .venv --exact --compile-bytecode --editable ".[$*]" --group dev \
	  $(if $(filter cpu,$*),--overrides cpu-overrides.txt)
	rm -f .venv/installed-*
	touch $@

libnuma:
	@$(PYTHON) -c "import ctypes; ctypes.CDLL('libnuma.so.1')" 2>/dev/null \
	  || { [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -y -qq libnuma1; } \
	  || { echo "vLLM needs libnuma: sudo apt-get install libnuma1 (or dnf install numactl-libs)"; exit 1; }
