import sys

# numba-cuda has no build for Python 3.15.
NEED_THE_COMPILER = ["test_compilation.py", "test_without_gpu.py"]
collect_ignore = NEED_THE_COMPILER if sys.version_info >= (3, 15) else []
