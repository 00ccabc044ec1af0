"""`pytest -m gpu` runs on a bare GPU machine, so it must not import what the other tests need."""

from pathlib import Path

GPU_TESTS = Path(__file__).parent / "tests" / "backends" / "cuda"


def pytest_ignore_collect(collection_path, config):
    if config.option.markexpr != "gpu":
        return None
    is_on_the_way = GPU_TESTS.is_relative_to(collection_path)
    wanted = {GPU_TESTS / "test_backend.py", GPU_TESTS / "test_gpu.py"}
    return None if is_on_the_way or collection_path in wanted else True
