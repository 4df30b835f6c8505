#!/usr/bin/env bash
# Run a command on YARN:  [GPUS=1] deploy/submit-yarn.sh train config.yaml --out hdfs:///risk/model
# The driver runs here, in the active environment. It has not been run on YARN.
set -euo pipefail
job=$1
shift
cores=${CORES:-8}

options=(
    --master yarn --deploy-mode client
    --archives "${ARCHIVE:-environment.tar.gz}#environment"  # from pack-environment.sh
    --num-executors "${EXECUTORS:-4}" --executor-cores "$cores" --executor-memory 8g
    --conf "spark.executor.memoryOverhead=${PYTHON_MEMORY:-16g}"  # The rows are held by Python, outside the JVM.
    --conf spark.dynamicAllocation.enabled=false
    --conf spark.scheduler.minRegisteredResourcesRatio=1
    --conf spark.pyspark.python=./environment/bin/python
    --conf "spark.pyspark.driver.python=$(command -v python)"
    --conf spark.executorEnv.NUMBA_CACHE_DIR=./numba
)
if [[ $job == train || $job == tune ]]; then
    options+=(--conf "spark.task.cpus=$cores")  # One worker with many threads on each executor.
fi
if [[ ${GPUS:-0} != 0 ]]; then  # The config needs `compute: {device: cuda}` too.
    discovery=$SPARK_HOME/examples/src/main/scripts/getGpusResources.sh
    options+=(
        --files "$discovery" --conf spark.executor.resource.gpu.discoveryScript=./getGpusResources.sh
        --conf spark.executor.resource.gpu.amount=1 --conf spark.task.resource.gpu.amount=1
        --conf spark.python.worker.reuse=false
    )
fi
exec spark-submit "${options[@]}" "$(dirname "$0")/../jobs/$job.py" "$@"
