# Every target sets up what it needs: a virtual environment in .venv, and a build in build/cmake.
PYTHON ?= python3
VENV := .venv
BUILD := build/cmake
PIP := python -m pip --quiet --disable-pip-version-check
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)

# Switching -Werror recompiles everything, so an existing build keeps its setting unless told.
WERROR ?= $(if $(wildcard $(BUILD)/CMakeCache.txt),,ON)
TEST_OPTIONS := ASCOPS_TESTS=ON$(if $(WERROR),;ASCOPS_WERROR=$(WERROR))

# $(call install,extras,CMake options)
define install
	@echo "Building ascops; the first time takes a few minutes."
	SKBUILD_BUILD_DIR=$(BUILD) SKBUILD_CMAKE_DEFINE='$(2)' \
	  $(VENV)/bin/$(PIP) install --no-build-isolation '.$(1)'
endef

.PHONY: run test test-numpy1 bench bench-npu-model lint check-device clean

run: $(VENV)/ready
	$(call install,,)
	$(VENV)/bin/python -m ascops smoke $(ARGS)

# One thread for each worker is quickest. tests/test_concurrency.py sets its own thread counts.
test: $(VENV)/ready
	$(call install,[test],$(TEST_OPTIONS))
	$(VENV)/bin/ctest --test-dir $(BUILD) --output-on-failure --no-tests=error
	OMP_NUM_THREADS=1 $(VENV)/bin/python -m pytest -q -n2 --dist worksteal $(ARGS)

# CANN's install guide gives NumPy 1.23 to 1.26.
test-numpy1: $(VENV)/ready
	$(call install,,)
	$(VENV)/bin/$(PIP) install --upgrade --target build/numpy1 'numpy==1.26.*' 'ml_dtypes==0.5.*'
	PYTHONPATH=build/numpy1 $(VENV)/bin/python -m ascops smoke

bench: $(VENV)/ready
	$(call install,[test],)
	$(VENV)/bin/python -m benchmarks.cpu $(ARGS)
	$(VENV)/bin/python -m benchmarks.npu

bench-npu-model: $(VENV)/ready
	$(call install,[test],)
	$(VENV)/bin/python -m benchmarks.npu_model $(ARGS)

lint: $(VENV)/ready
	$(call install,[test$(comma)lint],)
	bash .ci/lint

check-device: $(VENV)/ready
	$(VENV)/bin/$(PIP) install $(shell grep -o 'clang-tidy==[0-9.]*' pyproject.toml)
	bash .ci/check-device

clean:
	rm -rf build $(VENV)

comma := ,

$(VENV)/ready:
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/$(PIP) install 'scikit-build-core>=0.10' cmake ninja
	touch $@
