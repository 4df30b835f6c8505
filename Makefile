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

# Horovod has an environment of its own. Its wheel takes minutes to build, so it is kept outside the checkout.
HOROVOD := $(CURDIR)/.venv-horovod
WHEELS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/sparkml-axnn/horovod-tensorflow-2.18.1
LOCK := "$(BIN)/uv" pip compile --quiet --universal --python-version 3.11 --no-annotate --custom-compile-command "make lock"

# Two processes share the cores, so their idle threads must not spin.
PYTEST := OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1 "$(BIN)/pytest" --numprocesses 2 --dist loadfile

.PHONY: install demo test test-docs test-cluster test-spark3 test-horovod lint benchmark lock

install: $(INSTALLED) $(JAVA)

demo: install
	"$(BIN)/sparkml-axnn" demo --out demo-output --overwrite

test: install
	$(PYTEST)

test-docs: demo
	"$(BIN)/python" tools/run_examples.py README.md docs/*.md

# Standalone clusters, killed processes, an S3 server, Spark Connect, and installs outside the checkout.
test-cluster: install .s3/installed
	PATH="$(CURDIR)/.s3/bin:$$PATH" "$(BIN)/pytest" -m cluster

SPARK3_TESTS := csv files nightly scoring distributed_training ml gates
test-spark3: install .spark3/installed
	PYTHONPATH="$(CURDIR)/.spark3" SPARK_HOME="$(CURDIR)/.spark3/pyspark" $(PYTEST) $(SPARK3_TESTS:%=tests/test_%.py)

test-horovod: install .venv-horovod/installed
	PATH="$(HOROVOD)/bin:$$PATH" pytest -m horovod tests/test_allreduce.py

lint: $(INSTALLED)
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports" --no-cache

benchmark: install
	"$(BIN)/python" -m benchmarks $(ARGS)

lock: $(INSTALLED)
	$(LOCK) pyproject.toml --extra nn --extra mlflow --group setup --group test --group lint --group bench --output-file requirements.lock
	$(LOCK) pyproject.toml --extra nn --group horovod --output-file deploy/horovod.lock

$(INSTALLED): requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.12")'
	test -x "$(BIN)/python" || $(PYTHON) -m venv .venv
	"$(BIN)/python" -m pip install --quiet --constraint requirements.lock uv
	"$(BIN)/uv" pip install --quiet --python .venv --compile-bytecode --requirements requirements.lock --editable .
	touch $@

.venv-horovod/installed: deploy/horovod.lock | $(INSTALLED)
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info >= (3, 13) and "Horovod needs Python 3.11 or 3.12: make PYTHON=python3.12")'
	test -x "$(HOROVOD)/bin/python" || $(PYTHON) -m venv "$(HOROVOD)"
	"$(BIN)/uv" pip install --quiet --python "$(HOROVOD)" --compile-bytecode --requirements $< --editable .
	export PATH="$(HOROVOD)/bin:$$PATH"; \
	install_wheel() { "$(BIN)/uv" pip install --quiet --python "$(HOROVOD)" --no-deps --no-index --find-links "$(WHEELS)" horovod; }; \
	install_wheel 2>/dev/null || { deploy/build-horovod.sh "$(WHEELS)" && install_wheel; }
	touch $@

.spark3/installed: | $(INSTALLED)
	"$(BIN)/uv" pip install --quiet --python .venv --no-deps --target .spark3 "pyspark==3.5.*"
	touch $@

.s3/installed: | $(INSTALLED)
	"$(BIN)/python" tools/conda_install.py .s3 "seaweedfs 4.*"
	touch $@

.java/installed: | $(INSTALLED)
	"$(BIN)/python" tools/conda_install.py .java "openjdk 17.*"
	ln -sf ../../.java/lib/jvm/bin/java .venv/bin/java
	touch $@
