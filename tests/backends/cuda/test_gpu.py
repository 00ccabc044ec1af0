"""What only a real GPU can show. Without one these fail."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from madgp import M5GPRegressor
from madgp.backends import open_backend
from madgp.backends.base import Work
from madgp.backends.cuda import is_simulated, obstacle
from madgp.errors import DeviceError
from madgp.studies.benchmarks.gpu import Benchmark
from madgp_golden import sets

pytestmark = pytest.mark.gpu


@pytest.fixture(autouse=True)
def real_gpu():
    assert not is_simulated(), "unset NUMBA_ENABLE_CUDASIM"
    assert obstacle() is None


@pytest.mark.parametrize("seed", range(20))
def test_a_seed_gives_the_cpus_model(seed):
    rng = np.random.default_rng(seed)
    rows, columns = (40, 300, 1100, 5000)[seed % 4], rng.integers(2, 12)
    X = rng.normal(size=(rows, columns)) * 10 ** rng.uniform(-1, 1, columns) + 3 * (seed % 3)
    a, b, c = (X / X.std(axis=0))[:, rng.integers(columns, size=3)].T
    y = (a * b + c, np.sin(2 * a) * b, np.exp(-a * a) + b * c, a / (1 + b * b), a**3 - c)[seed % 5]
    y = 30 * y + rng.normal(size=rows) * (seed % 2)
    y = np.column_stack([y, a * c]) if seed % 7 == 6 else y
    weights = rng.uniform(0.1, 3, rows) if seed % 6 == 5 else None
    if seed < 13:
        selection = ("tournament", "lexicase", "age-fitness")[seed % 3]
        model = M5GPRegressor(generations=70, selection=selection)
        model.set_params(
            effort=(1, 0.1, 10, 30)[seed // 4], search_rows="all" if seed % 5 == 3 else "auto"
        )
    else:
        model = M5GPRegressor.paper((2, 4, 5, 8, 9, 11, 12)[seed - 13], generations=5)
    model.set_params(random_state=seed, primitives=sets.NAMES[seed % len(sets.NAMES)])
    answers = []
    for backend in ("cuda", "cpu"):
        model.set_params(backend=backend).fit(X, y, weights)
        answers.append((model.progress_, model.front_.to_dict(), model.predict(X).tobytes()))
    assert answers[0] == answers[1]


def test_auto_takes_the_gpu_only_for_large_jobs():
    jobs = Work(1000, 64, 256), Work(1000, 4096, 256)
    chosen = [open_backend("auto", sets.primitive_set("mad10"), work=work) for work in jobs]
    assert [type(backend).__name__ for backend in chosen] == ["CpuBackend", "CudaBackend"]


def test_the_benchmark_runs_and_finds_the_same_answers():
    benchmark = Benchmark(sets.primitive_set("mad10"), scale=1e-4)
    assert [line["times one core"] > 0 for line in benchmark.cases()] == [True] * 5
    assert {"prepare", "evaluate", "conclude", "score"} < {k["kernel"] for k in benchmark.kernels}


def test_full_memory_gets_a_message():
    with pytest.raises(DeviceError, match="memory is full"):
        open_backend("cuda", sets.primitive_set("mad10")).engine.zeros((2**44,), np.uint8)


@pytest.mark.parametrize("tool", ["memcheck", "initcheck", "synccheck", "racecheck"])
def test_compute_sanitizer_is_clean(tool):
    # CuPy's pool would hide an overrun of one array into the next.
    script = "import cupy, pytest, sys; cupy.cuda.set_allocator(None); sys.exit(pytest.main())"
    tests = ["-q", "-m", "gpu", str(Path(__file__).with_name("test_backend.py"))]
    command = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "9"]
    # NVIDIA's bindings probe the driver with calls that may fail. A failure of ours raises.
    command += ["--report-api-errors", "no"] if tool == "memcheck" else []
    command += [sys.executable, "-c", script, *tests]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-4000:] + run.stderr[-2000:]
    assert re.search("SUMMARY: 0 (errors|hazards)", run.stdout) and " passed" in run.stdout
