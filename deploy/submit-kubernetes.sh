#!/usr/bin/env bash
# Run a command on Kubernetes:  API=https://HOST:443 IMAGE=NAME [GPUS=1] deploy/submit-kubernetes.sh score MODEL --data ...
# The driver runs in a pod, so a config must be in the image or on a mounted volume, and other paths need a scheme.
# Its exit status is the driver pod's, not this script's. It has not been run on Kubernetes.
set -euo pipefail
job=$1
shift
cores=${CORES:-8}

options=(
    --master "k8s://$API" --deploy-mode cluster
    --conf "spark.kubernetes.container.image=$IMAGE"  # from Dockerfile; for GPUs, one with CUDA
    --conf "spark.kubernetes.authenticate.driver.serviceAccountName=${ACCOUNT:-spark}"
    --conf "spark.executor.instances=${EXECUTORS:-4}" --conf "spark.executor.cores=$cores" --conf spark.executor.memory=8g
    --conf "spark.executor.memoryOverhead=${PYTHON_MEMORY:-16g}"  # The rows are held by Python, outside the JVM.
    --conf spark.driver.memoryOverhead=4g
    --conf spark.dynamicAllocation.enabled=false
    --conf spark.scheduler.minRegisteredResourcesRatio=1
    --conf spark.pyspark.python=/opt/venv/bin/python
)
if [[ $job == train || $job == tune ]]; then
    options+=(--conf "spark.task.cpus=$cores")  # One worker with many threads on each executor.
fi
if [[ ${GPUS:-0} != 0 ]]; then  # The config needs `compute: {device: cuda}` too.
    options+=(
        --conf spark.executor.resource.gpu.vendor=nvidia.com
        --conf spark.executor.resource.gpu.discoveryScript=/opt/spark/examples/src/main/scripts/getGpusResources.sh
        --conf spark.executor.resource.gpu.amount=1 --conf spark.task.resource.gpu.amount=1
        --conf spark.python.worker.reuse=false
    )
fi
exec spark-submit "${options[@]}" "local:///opt/sparkml-axnn/jobs/$job.py" "$@"
