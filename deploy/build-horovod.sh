#!/bin/sh
# Build Horovod's wheel into a folder, against the TensorFlow that `python` has: build-horovod.sh FOLDER
# HOROVOD_GPU_OPERATIONS=NCCL builds it for GPUs. It needs a C++ compiler, and the packages in horovod.lock.
set -eu
export HOROVOD_WITH_TENSORFLOW=1 HOROVOD_WITHOUT_PYTORCH=1 HOROVOD_WITHOUT_MXNET=1
export HOROVOD_WITH_GLOO=1 HOROVOD_WITHOUT_MPI=1
exec python -m pip wheel --no-build-isolation --no-deps --no-cache-dir --wheel-dir "$1" horovod==0.28.1
