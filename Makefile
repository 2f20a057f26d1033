# Everything installs into .venv, so no target needs root.
PYTHON ?= python3
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
export PATH := $(CURDIR)/.venv/bin:$(PATH)
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet
SITE = $(shell $(BIN)/python -c "import sysconfig; print(sysconfig.get_path('purelib'))")
SOURCES := $(shell find cmake cpp/include cpp/src cpp/bindings python -type f -not -name '*.pyc')
CPP_FILES := $(shell find cpp bench -name '*.cpp' -o -name '*.hpp')

.PHONY: demo test test-python test-cpp scores sanitize platforms lint-workflows lint docs bench clean

demo: .venv/.package .venv/.demo
	$(BIN)/python -m examples.demo

test: test-cpp test-python

test-python: .venv/.package .venv/.test
	$(BIN)/python -m pytest -q -n $(JOBS)

# The library on its own: its tests, then the example against an installed copy.
test-cpp: .venv/.cpp
	cmake -S . -B build/cpp -G Ninja -DEMPBAYES_TESTS=ON -DCMAKE_PREFIX_PATH=$(SITE)
	cmake --build build/cpp -j $(JOBS)
	ctest --test-dir build/cpp --output-on-failure
	cmake --install build/cpp --prefix build/installed
	cmake -S cpp/examples/score -B build/score -G Ninja -DCMAKE_PREFIX_PATH=$(CURDIR)/build/installed
	cmake --build build/score
	echo "0.3 0.1 1.5 2.5 17" | build/score/score tests/data/model_v1.json

# make scores MODEL=tests/data/NAME.json keeps what that model gives, for the C++ tests to check.
scores: .venv/.cpp
	cmake -S . -B build/cpp -G Ninja -DEMPBAYES_TESTS=ON -DCMAKE_PREFIX_PATH=$(SITE)
	cmake --build build/cpp -j $(JOBS) --target write_scores
	build/cpp/cpp/tests/write_scores $(MODEL)

# make sanitize SANITIZER=thread CXX=clang++
SANITIZER ?= address,undefined
sanitize: .venv/.cpp
	rm -rf build/sanitize
	CXX=$(CXX) cmake -S . -B build/sanitize -G Ninja -DEMPBAYES_TESTS=ON -DCMAKE_PREFIX_PATH=$(SITE) \
	  -DCMAKE_BUILD_TYPE=None \
	  -DCMAKE_CXX_FLAGS="-O1 -fsanitize=$(SANITIZER) -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS"
	cmake --build build/sanitize -j $(JOBS)
	ctest --test-dir build/sanitize --output-on-failure

# docs/reference/platforms.md lists the compilers and emulators. make platform-arm runs one of them.
platforms: $(patsubst cmake/toolchains/%.cmake,platform-%,$(wildcard cmake/toolchains/*)) lint-workflows

platform-%: .venv/.cpp
	cmake -S . -B build/$* -G Ninja -DEMPBAYES_TESTS=ON -DCMAKE_PREFIX_PATH=$(SITE) \
	  --toolchain cmake/toolchains/$*.cmake -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS=-O1
	cmake --build build/$* -j $(JOBS)
	ctest --test-dir build/$* --output-on-failure

ACTIONLINT ?= $(or $(shell command -v actionlint),build/actionlint/bin/actionlint)
lint-workflows: $(ACTIONLINT)
	$(ACTIONLINT) .github/workflows/*.yml

build/actionlint/bin/actionlint:
	micromamba create --quiet --yes --prefix $(CURDIR)/build/actionlint --channel conda-forge actionlint

lint: .venv/.package .venv/.cpp .venv/.lint
	ruff format --check .
	ruff check .
	mypy
	lint-imports --no-cache
	clang-format --dry-run --Werror $(CPP_FILES)
	cmake -S . -B build/tidy -G Ninja -DEMPBAYES_PYTHON=ON -DCMAKE_EXPORT_COMPILE_COMMANDS=ON \
	  -DCMAKE_PREFIX_PATH="$(SITE);$(SITE)/pybind11"
	find build/tidy/CMakeFiles/_core.dir/Unity cpp/src -name '*.c[px][px]' \
	  | xargs -P $(JOBS) -n 1 clang-tidy --quiet -p build/tidy

# The docstrings are read from the sources, so nothing is compiled.
docs: .venv/.docs
	$(BIN)/mkdocs build

# Needs Rscript with mixsqp and ashr, and the public data. TOPICS=solver or TOPICS=all runs others.
bench: .venv/.package .venv/.test .venv/.bench
	$(BIN)/python -m bench $(TOPICS)

clean:
	rm -rf .venv build

.venv/.created:
	$(PYTHON) -m venv .venv
	$(PIP) "pip>=25.1"
	touch $@

.venv/.package: .venv/.created pyproject.toml CMakeLists.txt $(SOURCES)
	$(PIP) ".[all]"
	touch $@

# Boost's wheel is wanted for its headers only.
.venv/.cpp: .venv/.created pyproject.toml
	$(PIP) --group cpp
	$(PIP) --no-deps cmeel-boost
	touch $@

.venv/.demo .venv/.test .venv/.lint .venv/.docs .venv/.bench: .venv/.%: .venv/.created pyproject.toml
	$(PIP) --group $*
	touch $@
