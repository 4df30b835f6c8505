PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
INSTALLED := .venv/installed
export PATH := $(BIN):$(PATH)

# Spark needs Java 17 or newer. Where there is none, one is installed in .java.
HAS_JAVA := $(shell "$${JAVA_HOME:+$$JAVA_HOME/bin/}java" -version 2>&1 | grep -Ec 'version "(1[7-9]|[2-9][0-9])')
ifeq ($(HAS_JAVA),0)
JAVA := .java/installed
export JAVA_HOME := $(CURDIR)/.java/lib/jvm
endif

.PHONY: install demo test lint benchmark lock

install: $(INSTALLED) $(JAVA)

demo: install
	"$(BIN)/sparkml-axnn" demo --out demo-output --overwrite

test: install
	"$(BIN)/pytest"

lint: $(INSTALLED)
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"

benchmark: install
	"$(BIN)/python" -m benchmarks $(ARGS)

lock: $(INSTALLED)
	"$(BIN)/uv" pip compile --quiet --universal --python-version 3.11 --no-annotate --custom-compile-command "make lock" \
		pyproject.toml --group setup --group test --group lint --group bench --output-file requirements.lock

$(INSTALLED): requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.12")'
	test -x "$(BIN)/python" || $(PYTHON) -m venv .venv
	"$(BIN)/python" -m pip install --quiet --constraint requirements.lock uv
	"$(BIN)/uv" pip install --quiet --python .venv --compile-bytecode --requirements requirements.lock --editable .
	touch $@

.java/installed: | $(INSTALLED)
	"$(BIN)/python" tools/install_java.py .java
	ln -sf ../../.java/lib/jvm/bin/java .venv/bin/java
	touch $@
