"""Compiles every kernel that the back end launches, with no GPU, and reads the result."""

import math
import re
import subprocess
from collections import Counter
from importlib.metadata import files
from types import SimpleNamespace

import numpy as np
import pytest

from madgp.backends import selftest
from madgp.backends.cuda import OLDEST_ARCHITECTURE, kernels
from madgp.backends.cuda.arguments import GpuArray, flatten, numba_type
from madgp.backends.cuda.backend import CudaBackend
from madgp.backends.cuda.compiler import assemble_ptx, compile_kernel
from madgp.backends.cuda.engine import CudaEngine
from madgp.data.rows import ArrayRows
from madgp.formulas.primitives import find_primitives
from madgp.search.base import RUN
from madgp.search.paper.search import PaperSearch
from madgp.search.settings import Settings
from madgp.search.terms.search import TermsSearch
from madgp_golden import sets

ARCHITECTURES = (OLDEST_ARCHITECTURE, 80, 90)
MEMORY = 7.5e9  # what a card of 8 GB has free


class Nowhere:
    data = SimpleNamespace(ptr=4096)

    def __getitem__(self, part):
        return self


class Recorder(CudaEngine):
    """Keeps each kernel's arguments in place of launching it."""

    def __init__(self):
        self.launches, self.counts = {}, Counter()

    def zeros(self, shape, dtype):
        self.counts["bytes"] += math.prod(shape) * np.dtype(dtype).itemsize
        return GpuArray(Nowhere(), shape, dtype)

    def upload(self, array):
        return self.zeros(array.shape, array.dtype)

    def download(self, array):
        self.counts["waits"] += 1
        return np.zeros(array.shape, array.dtype)

    def room(self):
        return int(0.85 * (MEMORY - self.counts["bytes"]) / 2)

    def launch(self, kernel, geometry, *args):
        self.counts["launches"] += 1
        self.launches[kernel] = geometry, args

    lend, shared_bytes = None, 227 * 1024


def started(search, engine, rows, **settings):
    table = ArrayRows(np.arange(3.0 * rows).reshape(rows, 3), np.arange(1.0 * rows)[:, None])
    run = search(table, Settings(0, **settings), CudaBackend(find_primitives("mad10"), engine))
    run.step()
    return run


def record_launches():
    engine = Recorder()
    for search in (TermsSearch, PaperSearch):
        started(search, engine, 2000)
    engine.run(selftest.float64_steps, 1, *[engine.zeros((1, 1), np.float64)] * 2)
    evaluation = engine.launches.pop(kernels.evaluator(find_primitives("mad10")))
    named = {kernel.__name__: (kernel, args) for kernel, args in engine.launches.items()}
    assert len(named) == len(engine.launches) >= 10
    evaluators = {name: kernels.evaluator(find_primitives(name)) for name in (*sets.NAMES, "exact")}
    return named | {name: (kernel, evaluation) for name, kernel in evaluators.items()}


LAUNCHES = record_launches()
PROMISED = [name for name in LAUNCHES if name != "exact"]


def binary(name, architecture):
    kernel, (_, args) = LAUNCHES[name]
    return compile_kernel(kernel, numba_type(args), architecture)


def run_tool(package, *args):
    name = {"nvidia-cuda-nvcc": "ptxas", "nvidia-cuda-nvdisasm": "nvdisasm"}[package]
    (program,) = (file.locate() for file in files(package) if file.stem == name)
    run = subprocess.run([program, *args], capture_output=True, text=True, check=True)
    return run.stdout + run.stderr


def machine_opcodes(cubin):
    listing = run_tool("nvidia-cuda-nvdisasm", "--print-code", cubin)
    return set(re.findall(r"\*/\s+(?:@!?\w+\s+)?([A-Z][A-Z0-9]+)", listing))


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("name", LAUNCHES)
def test_ptxas_takes_each_kernel_and_its_parameters_are_the_words_passed(
    name, architecture, tmp_path
):
    compiled, words = binary(name, architecture), []
    options = ["-v", f"-arch=sm_{architecture}", "-o", tmp_path / "kernel.cubin"]
    report = run_tool("nvidia-cuda-nvcc", *options, compiled.ptx)
    assert f"Compiling entry function '{compiled.entry}' for 'sm_{architecture}'" in report
    if architecture == 90 and name not in ("score", "exact"):
        assert not re.search(r"[1-9]\d* bytes spill", report)
    assert int(re.search(r"Used (\d+) registers", report)[1]) <= 128
    flatten(LAUNCHES[name][1][1], words)
    parameters = re.search(r"\.entry \w+\((.*?)\)", compiled.ptx.read_text(), re.DOTALL)[1]
    assert re.findall(r"\.param \.[ub](\d+)", parameters) == ["64"] * len(words)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("name", PROMISED)
def test_all_float_arithmetic_names_its_rounding_which_forbids_fusing(name, architecture):
    ptx = binary(name, architecture).ptx.read_text()
    found = set(re.findall(r"^\s+(?:@\S+\s+)?([a-z]\w+(?:\.\w+)*)\.f(?:32|64)\s", ptx, re.M))
    exact_anyway = r"(ld|st|mov|selp|setp|testp|cvt|abs|neg|min|max|copysign)(\.\w+)*"
    arithmetic = {opcode for opcode in found if not re.fullmatch(exact_anyway, opcode)}
    assert arithmetic <= {f"{step}.rn" for step in ("add", "sub", "mul", "div", "rcp", "sqrt")}
    assert ".ftz" not in ptx and ".approx" not in ptx
    if name in (*sets.NAMES, "conclude", "score"):
        assert {"mul.rn", "add.rn"} <= arithmetic


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("name", [*sets.NAMES, "multiply"])
def test_the_machine_code_of_recipes_has_no_fused_instruction(name, architecture):
    opcodes = machine_opcodes(binary(name, architecture).cubin)
    assert "FMUL" in opcodes and not opcodes & {"FFMA", "DFMA"}


@pytest.mark.parametrize("name", ["conclude", "score", "float64_steps"])
def test_the_machine_code_of_solves_fuses_only_inside_quotients_and_roots(name, tmp_path):
    """A GPU builds those two, correctly rounded, from fused steps. So take them out, and look."""
    ptx = binary(name, 90).ptx.read_text().replace("div.rn.f64", "sub.rn.f64")
    cubin = tmp_path / "kernel.cubin"
    cubin.write_bytes(assemble_ptx(re.sub(r"(rcp|sqrt)\.rn\.f64", "neg.f64", ptx), 90))
    opcodes = machine_opcodes(cubin)
    assert {"DMUL", "DADD"} <= opcodes and not opcodes & {"FFMA", "DFMA"}


def test_that_reading_finds_fusing_where_it_is_allowed(tmp_path):
    ptx = re.sub(r"(mul|add)\.rn\.f32", r"\1.f32", binary("mad10", 90).ptx.read_text())
    (cubin := tmp_path / "kernel.cubin").write_bytes(assemble_ptx(ptx, 90))
    assert "FFMA" in machine_opcodes(cubin)


def test_an_arrays_words_are_those_that_numba_itself_would_pass():
    array = np.zeros((3, 5, 7), np.int32)
    words = GpuArray(Nowhere(), array.shape, array.dtype).words
    assert words == [0, 0, array.size, array.itemsize, 4096, *array.shape, *array.strides]


@pytest.mark.parametrize("rows", [100, 512, 1000, 100_000])
def test_each_launch_can_fill_a_quarter_of_a_hopper_multiprocessor(rows):
    """It has 64 warps, 32 blocks, 2¹⁶ registers and 228 KB, of which each block reserves one."""
    started(TermsSearch, engine := Recorder(), rows, search_rows="all")
    for kernel, (geometry, _) in engine.launches.items():
        warps = math.ceil(math.prod(geometry.block) / 32)
        blocks = min(32, 2**16 // (128 * 32 * warps), 228 * 1024 // (geometry.shared_bytes + 1024))
        assert blocks * warps >= 16, kernel.__name__


@pytest.mark.parametrize(
    ("search", "rows", "launches"),
    [(TermsSearch, 1000, 6), (TermsSearch, 100_000, 8), (PaperSearch, 1000, 5)],
)
def test_a_run_of_generations_takes_few_launches_and_one_wait(search, rows, launches):
    run = started(search, engine := Recorder(), rows, search_rows="all", population_size=64)
    engine.counts.clear()
    assert len(run.advance(RUN - 2)) == RUN - 2
    assert engine.counts == {"launches": launches * (RUN - 2), "waits": 1}


@pytest.mark.parametrize("rows", [256, 16_384])
def test_the_largest_population_fits_in_8_gb(rows):
    started(TermsSearch, engine := Recorder(), rows, search_rows="all", population_size=65_536)
    assert engine.counts["bytes"] < MEMORY
