# A driver and executor image for Spark on Kubernetes. From the project's root:
#   docker build --file deploy/Dockerfile --tag sparkml-axnn .
# It has not been built. Keep Spark's version equal to pyspark's in requirements.lock.
FROM apache/spark:4.3.0-java21-python3

USER root
COPY --from=ghcr.io/astral-sh/uv:latest /uv /usr/local/bin/uv
ENV UV_PYTHON_INSTALL_DIR=/opt/python PYSPARK_PYTHON=/opt/venv/bin/python NUMBA_CACHE_DIR=/tmp/numba MPLCONFIGDIR=/tmp/matplotlib

WORKDIR /opt/sparkml-axnn
COPY pyproject.toml requirements.lock README.md LICENSE ./
COPY sparkml_axnn sparkml_axnn
COPY jobs jobs
RUN uv venv --python 3.12 /opt/venv \
    && uv pip install --python /opt/venv --no-cache --compile-bytecode --constraints requirements.lock ".[nn]"

WORKDIR /opt/spark/work-dir
USER spark
