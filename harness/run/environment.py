"""The environment in which every fit runs."""

import os
import sys

from harness.locations import PACKAGE

THREAD_SETTINGS = (
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"),
    *("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "LOKY_MAX_CPU_COUNT"),
)
ENVIRONMENT = {
    **dict.fromkeys(THREAD_SETTINGS, "1"),
    "PYTHONHASHSEED": "0",
    # glibc would hand each large temporary array back to the system, and fault it in again.
    "MALLOC_MMAP_THRESHOLD_": str(1 << 25),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 28),
    "PYTHONIOENCODING": "utf-8:replace",
    "TF_ENABLE_ONEDNN_OPTS": "0",
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",
}


def worker_environment() -> dict[str, str]:
    """This process's environment and import path, with one thread for each library."""
    path = os.pathsep.join([*map(os.path.abspath, sys.path), str(PACKAGE.parent)])
    return {**os.environ, **ENVIRONMENT, "PYTHONPATH": path}
