#!/usr/bin/env bash
# Pack the package and its libraries for spark-submit's --archives:  deploy/pack-environment.sh environment.tar.gz [nn]
# The archive holds no interpreter, so executors need this Python at the same path, on the same kind of system.
# Run by the tests, on a standalone cluster whose executors lack the package.
set -euo pipefail
archive=$(realpath -m "$1")
root=$(cd "$(dirname "$0")/.." && pwd)
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

uv venv --quiet --python "${PYTHON:-python3}" "$folder"
uv pip install --quiet --python "$folder" --compile-bytecode --constraints "$root/requirements.lock" "$root${2:+[$2]}"
uv pip uninstall --quiet --python "$folder" pyspark  # Spark brings its own.
tar --create --directory "$folder" . | gzip --fast >"$archive"
