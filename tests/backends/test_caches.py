"""Machines on which compiled code cannot be kept."""

import errno
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from numba import types
from numba.core import caching

from madgp.files import writable_cache
from madgp.numerics.compiled import cpu_loop, on_cpu, shared
from madgp.numerics.machine_code import c_function


def fail_with(code):
    def fail(*_):
        raise OSError(code, os.strerror(code))

    return fail


@pytest.mark.parametrize(
    ("owner", "method", "code"),
    [
        (caching._CacheLocator, "ensure_cache_path", errno.EROFS),
        (caching.IndexDataCacheFile, "save", errno.ENOSPC),
        (caching.IndexDataCacheFile, "load", errno.EACCES),
    ],
    ids=["read-only", "full", "unreadable"],
)
def test_code_compiles_without_its_cache(monkeypatch, tmp_path, owner, method, code):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(owner, method, fail_with(code))

    @shared
    def double(index, values):
        values[index] *= 2

    def triple(number):
        return 3 * number

    values = np.ones(3)
    on_cpu(double)(0, values)
    cpu_loop(double)(0, 2, values)
    assert values.tolist() == [4, 2, 1]
    assert c_function(triple, types.int64(types.int64)).ctypes(5) == 15


def test_code_is_cached_where_it_can_be(monkeypatch, tmp_path):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))

    def triple(number):
        return 3 * number

    hits = [c_function(triple, types.int64(types.int64)).cache_hits for _ in range(2)]
    assert hits == [0, 1]


def test_a_user_without_a_home_gets_no_cache_in_the_current_folder(tmp_path):
    script = (
        "import os.path; os.path.expanduser = str\n"  # as for a user whom the system does not list
        "from madgp.numerics.compiled import on_cpu, shared\n"
        "def one(): return 1\n"
        "from numba.core import caching\n"
        "ensure = caching._CacheLocator.ensure_cache_path\n"
        "def read_only(self):\n"
        "    if '__pycache__' in self.get_cache_path(): raise PermissionError\n"
        "    ensure(self)\n"
        "caching._CacheLocator.ensure_cache_path = read_only\n"
        "print(on_cpu(shared(one))())\n"
    )
    (tmp_path / "script.py").write_text(script)
    environment = {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.stdout == "1\n", done.stderr
    assert os.listdir(tmp_path) == ["script.py"]


def test_a_cache_folder_that_cannot_be_made_gives_way_to_a_private_one(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    assert writable_cache(tmp_path / "cache" / "madgp") == tmp_path / "cache" / "madgp"
    (tmp_path / "file").touch()
    for folder in (tmp_path / "file" / "madgp", Path("~/.cache/madgp")):
        private = writable_cache(folder)
        assert private.parent == tmp_path and private.stat().st_mode & 0o777 == 0o700
    assert not (tmp_path / "~").exists()
