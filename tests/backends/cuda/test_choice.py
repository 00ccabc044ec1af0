import sys
from types import SimpleNamespace

import pytest

from madgp.backends import cuda, open_backend
from madgp.backends.base import Work
from madgp.errors import MadgpError
from madgp_golden.sets import primitive_set

MAD10 = primitive_set("mad10")


@pytest.mark.parametrize(("missing", "package"), [("numba_cuda", "numba-cuda"), ("cupy", "CuPy")])
def test_a_missing_package_is_named(missing, package, monkeypatch):
    monkeypatch.setattr(cuda, "find_spec", lambda name: None if name == missing else name)
    with pytest.raises(MadgpError, match=rf"needs {package}.*pip install '\.\[cuda\]'"):
        open_backend("cuda", MAD10)


def test_without_a_driver_cuda_says_what_to_install_and_auto_takes_the_cpu(monkeypatch):
    def count():
        raise RuntimeError("cudaErrorInsufficientDriver")

    runtime = SimpleNamespace(getDeviceCount=count)
    monkeypatch.setattr(cuda, "find_spec", str)
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(cuda=SimpleNamespace(runtime=runtime)))
    with pytest.raises(MadgpError, match="InsufficientDriver.*install NVIDIA's driver"):
        open_backend("cuda", MAD10)
    assert (
        type(open_backend("auto", MAD10, work=Work(10**5, 10**5, 10**5))).__name__ == "CpuBackend"
    )


@pytest.mark.parametrize(
    ("parameters", "rows", "uses_gpu"),
    [
        ({}, 10**6, False),
        ({"effort": 10}, 200, True),
        ({"effort": 10, "n_jobs": 32}, 200, False),
        ({"effort": 1000, "population_size": 8}, 200, False),
        ({"search_rows": "all"}, 10**6, True),
        ({"search_rows": "all"}, 1000, False),
        ({"search": "paper"}, 10**6, True),
        ({"search": "paper"}, 10**4, False),
    ],
)
def test_auto_weighs_the_effort_and_the_rows_that_the_search_will_use(
    parameters, rows, uses_gpu, monkeypatch
):
    from madgp import M5GPRegressor

    monkeypatch.setattr(cuda, "obstacle", lambda: None)
    monkeypatch.setattr(cuda, "open_cuda", lambda primitives, threads: "the GPU")
    assert (M5GPRegressor(**parameters)._open_backend(range(rows)) == "the GPU") == uses_gpu
