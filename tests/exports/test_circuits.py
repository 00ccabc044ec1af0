"""A model's circuit as its user meets it. Icarus Verilog runs the bench that is written with it."""

import math
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from formulas import model_of, random_discriminant
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from madgp import MadgpError, load
from madgp.backends.accelerator.toolchain import find_verilator
from madgp.cli import app
from madgp.data.view import Conditioning
from madgp.exports import export
from madgp.exports.circuit import Circuit
from madgp.exports.ports import Inputs
from madgp.exports.testbench import testbench as bench_files
from madgp.exports.verilog import comment, distance, module
from madgp.finishing.discriminant import Discriminant
from madgp.formulas.nodes import Column, call, raised
from madgp_golden.floats import to_values
from madgp_golden.interpreter import apply
from madgp_golden.operands import sample_operands
from madgp_golden.operators import Op
from madgp_golden.recipe import Recipe
from madgp_golden.sets import primitive_set
from madgp_hdl.formula import steps

FORMATS = Path(__file__).parents[1] / "models" / "formats"
PENDULUM = FORMATS / "model-1.json"
X0, X1, X2 = map(Column, range(3))
SWING = model_of([call("mul", math.tau, call("sqrt", call("div", X0, X1)))])
seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def madgp(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def simulated(folder, simulator="iverilog"):
    """By the bench's own advice."""
    (bench,) = folder.glob("*_tb.v")
    command = re.search(rf"// +\$ ({simulator} .*)", bench.read_text())[1]
    return subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True)


def passes(folder, circuit):
    for name, text in ({f"{circuit.name}.v": module(circuit)} | bench_files(circuit)).items():
        (folder / name).write_text(text, encoding="ascii")
    done = simulated(folder)
    return done.returncode == 0 and re.match(r"PASS: \d{2,} rows", done.stdout)


@pytest.mark.parametrize(
    "name", ["same", "regressor-paper-same", "classifier-terms-same", "transformer-terms-same"]
)
def test_the_results_of_each_kind_of_model_are_predicts(tmp_path, name):
    path = FORMATS / f"model-1-{name}.json"
    result = madgp("export", path, "--format", "verilog", "--testbench", tmp_path)
    assert result.stdout == (tmp_path / "madgp_formula.v").read_text()
    assert "bit for bit" in result.stderr
    assert re.match(r"PASS: 10\d\d rows", simulated(tmp_path).stdout)

    def lanes(kind):
        lines = (tmp_path / f"madgp_formula_{kind}.hex").read_text().split()
        return np.uint32([[int(lane, 16) for lane in line.split("_")[::-1]] for line in lines])

    estimator = load(path)
    values = estimator.model_.values(lanes("rows").view(np.float32))
    if "classifier" in name:
        assert (lanes("results")[:, 0] == values.argmax(axis=1)).all()
    else:
        assert (lanes("results").view(np.float32) == values).all()


def test_the_bench_fails_on_one_wrong_bit_and_without_its_vectors(tmp_path):
    assert passes(tmp_path, Circuit(SWING, name="swing"))
    path = tmp_path / "swing_results.hex"
    *lines, last = path.read_text().split()
    path.write_text("\n".join([*lines, f"{int(last, 16) ^ 1:08x}\n"]))
    done = simulated(tmp_path)
    assert done.returncode and "row 999" in done.stdout and "FAIL: results differ" in done.stdout
    path.unlink()
    assert simulated(tmp_path).stdout.startswith("FAIL: no file of results")


def test_it_runs_clean_as_systemverilog_too(tmp_path):
    assert passes(tmp_path, Circuit(SWING, interval=2))
    script = "iverilog -g2012 -o bench *.v && vvp bench"
    assert subprocess.check_output(script, shell=True, cwd=tmp_path).startswith(b"PASS")


def test_the_circuit_and_its_bench_pass_lint(tmp_path):
    assert passes(tmp_path, Circuit(SWING, interval=4))
    for options in (["madgp_formula.v"], ["--timing", *tmp_path.glob("*.v")]):
        lint = [find_verilator(), "--lint-only", *options]
        done = subprocess.run(lint, cwd=tmp_path, capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.long
def test_verilator_runs_the_bench_too(tmp_path):
    assert passes(tmp_path, Circuit(SWING))
    assert "PASS: 1000 rows" in simulated(tmp_path, "verilator").stdout


@pytest.mark.parametrize(
    ("inputs", "box"),
    [
        ("float32", [(1e-9, 5e-9), (101_000.0, 101_300.0), (1e12, 4e13)]),
        ("uint32", [(1.7e9, 1.7e9 + 3600), (0, 4e9), (0, 1)]),
        ("int16", [(-32768, 32767), (30_000, 30_010), (-5, 5)]),
    ],
)
def test_columns_that_a_device_sees_shifted_or_scaled(tmp_path, inputs, box):
    model = model_of([X0, X1, call("add", X2, X0)], box=box)
    assert model.core.conditioning.shifts.any() and (model.core.conditioning.scales != 1).any()
    assert passes(tmp_path, Circuit(model, inputs=inputs))


def test_constant_outputs_and_outputs_with_a_unit(tmp_path):
    model = model_of([X0, call("exp", 1.0), X1])
    model = replace(model, core=model.core._replace(units=np.array([2.0**-80, 1, 2.0**70])))
    assert passes(tmp_path, Circuit(model, interval=3))
    assert passes(tmp_path, Circuit(model_of([1.5])))


def converted(function, words, *settings):
    return apply(Recipe.trace(lambda x: function(x, *settings), 1), words.view(np.float32))


@seeded
@given(st.integers(-100, 100), st.sampled_from([0, 256, -4096, 2**20 + 2**13]))
def test_a_float_is_conditioned_as_the_host_does_it(power, steps_of_shift):
    shift = steps_of_shift * 2.0**-power
    words = np.random.default_rng(0).integers(0, 2**32, 3000, np.uint32)
    near = np.float32(shift + np.arange(-500, 500) * 2.0 ** (-power - 6))
    x = np.concatenate([(words >> 8 | words << 31).view(np.float32), words.view(np.float32), near])
    x = x[np.isfinite(x)]
    wanted = to_values(Conditioning(shift, 2.0**power).apply(x.astype(float)))
    assert converted(steps.from_float, x, shift, power).tobytes() == wanted.tobytes()


@seeded
@given(st.integers(2, 32), st.booleans(), st.floats(0, 1), st.integers(-32, 16))
def test_so_is_an_integer(bits, is_signed, place, power):
    port, rng = Inputs.named(f"{'' if is_signed else 'u'}int{bits}"), np.random.default_rng(0)
    shift = int(np.interp(place, [0, 1], port.limits))
    x = port.nearest(np.r_[rng.uniform(*port.limits, 2000), port.limits, shift + np.arange(-9, 9)])
    words = port.lanes(x) | np.uint32(2**32 - 2**bits) & rng.integers(0, 2**32, len(x), np.uint32)
    found = converted(steps.from_integer, words, bits, is_signed, shift, power)
    assert found.tobytes() == to_values((x - shift) * 2.0**power).tobytes()


@seeded
@given(st.integers(-125, 127), st.booleans())
def test_a_power_of_two_multiplies_as_a_mad_does(power, is_negative):
    x, factor = sample_operands(2000, seed=0)[0], to_values([(-1) ** is_negative * 2.0**power])
    wanted = apply(primitive_set("mad04").recipes[Op.MUL], x, factor)
    assert converted(steps.times_power_of_two, x, power, is_negative).tobytes() == wanted.tobytes()


def test_constants_fold_and_repeated_parts_are_built_once():
    def mads(*formulas, **options):
        return Circuit(model_of(formulas), **options).cost.mads

    assert mads(call("div", X0, X1)) == 4
    assert mads(call("div", X0, 3.0)) == 3  # the reciprocal's table and polynomial are gone
    assert mads(call("mul", X0, call("sin", 1.0))) == 1
    assert mads(X0, raised(X1, 1.0, -0.25), call("max", X0, X1)) == 0
    assert mads(call("exp", X0), call("mul", X1, call("exp", X0))) == 4
    assert [mads(*SWING.formulas, interval=n) for n in (1, 2, 3, 7, 100)] == [7, 4, 3, 1, 1]


def test_near_a_tie_predict_names_the_class_that_the_circuit_does(tmp_path):
    lines = np.array([[0, 0, 0], [1 / 3, -1 / 7, 0.1]])
    box = [(3.0, 3.00001), (7.7, 7.70001)]
    model = model_of(
        [X0, X1], box=[(0, 9)] * 2, discriminant=Discriminant(lines, np.zeros((2, 0, 3)))
    )
    circuit = Circuit(replace(model, context=replace(model.context, box=np.array(box).T)))
    X = circuit.training_like(1000)
    assert (model.values(X).argmax(axis=1) != model.discriminant.scores(X).argmax(axis=1)).any()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Circuit, "check", lambda _: None)  # the box is that narrow on purpose
        assert passes(tmp_path, circuit)


@pytest.mark.parametrize("score", [-1.0, 0.0, 1.0])
def test_the_first_of_equal_scores_wins(tmp_path, score):
    lines = np.array([[0, -9], [1, score], [1, score], [0, score], [0, score]])
    model = model_of([X0], discriminant=Discriminant(lines, np.zeros((5, 0, 2))))
    assert set(Circuit(model).results(np.array([[-1.0] * 3, [1.0] * 3])).flat) == {1, 3}
    assert passes(tmp_path, Circuit(model))


def test_an_exact_model_is_told_its_distance():
    def largest(*options):
        note = madgp("export", PENDULUM, "--format", "verilog", *options).stderr
        assert "--deploy same" in note
        return float(re.search(r"and (\S+) at most", note)[1])

    assert 1e-8 < largest() < 1e-5
    assert 1e-3 < largest("--primitives", "mad04-published") < 0.1
    classes = random_discriminant(np.random.default_rng(0), 3, 1)
    model = model_of([call("log", X0)], discriminant=classes)
    model = replace(model, context=replace(model.context, deploy="exact"))
    note = " ".join(distance(Circuit(model)))
    assert re.search(r"on the (49|50)\.\d% of rows where predict fails.* differs .* in 0\.", note)


@pytest.mark.parametrize(
    ("inputs", "ends", "message"),
    [
        ("float32", (1.7e9, 1.7e9 + 86400), "steps of 128: subtract 1699971072 .*--inputs int32"),
        ("float32", (1.7e12, 1.7e12 + 1e9), r"subtract \d+ from it, .* before the port$"),
        ("float32", (50.0001, 50.0002), "steps of 3.81e-06: subtract 50.000"),
        ("float32", (0, 1e40), "float32 cannot hold: fit it in a larger unit"),
        ("float32", (0, 1e-44), "fit it in a smaller unit"),
        ("int16", (0, 40_000), "int16 cannot hold: choose wider --inputs"),
        ("uint8", (-1, 5), "uint8 cannot hold"),
        ("int16", (0.1, 2.9), "fit on the converter's own counts"),
    ],
)
def test_a_column_that_the_ports_cannot_resolve_is_refused_if_it_is_used(inputs, ends, message):
    with pytest.raises(MadgpError, match=f"column 'x1' runs from .*{message}"):
        export(model_of([X1], box=[(0, 5), ends]), "verilog", inputs=inputs)
    Circuit(model_of([X0], box=[(0, 5), ends]), inputs=inputs).check()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--format verilog --inputs int33", "unknown inputs 'int33'"),
        ("--format verilog --interval 0", "interval must be 1 to"),
        ("--format verilog --mad hard", "unknown MAD 'hard'"),
        ("--format verilog --name a;b", "cannot be named 'a;b'"),
        ("--format verilog --name wire", "cannot be named 'wire'"),
        ("--format c --interval 2", "only the verilog format takes 'interval'"),
        ("--testbench tb", "only the verilog format takes 'testbench'"),
    ],
)
def test_bad_options_name_their_cause(options, message):
    with pytest.raises(MadgpError, match=message):
        madgp("export", FORMATS / "model-1-log.json", *options.split())


def test_what_no_circuit_can_be_is_refused():
    with pytest.raises(MadgpError, match="deployed as same, so it keeps mad04"):
        madgp("export", FORMATS / "model-1-same.json", "--primitives", "mad10")
    with pytest.raises(MadgpError, match="no circuit has the 'exact' primitives"):
        export(model_of([X0], "exact"), "verilog")
    with pytest.raises(MadgpError, match="a port holds 2,048 columns"):
        export(model_of([X0], box=[(0, 1)] * 2049), "verilog")
    with pytest.raises(MadgpError, match="'y0' is of the order of 5e-60, beyond float32"):
        load(FORMATS / "model-1-targets-same.json").export("verilog")


def test_names_stay_in_their_comments(tmp_path):
    names = ['a\nmodule b;\r*/ `include "x" /* \\', "synthesis translate_off", "größe\u2028//"]
    model = replace(
        model_of([call("max", X0, X2)], columns=names), names=("verilator lint_on\n$finish;",)
    )
    assert passes(tmp_path, Circuit(model))
    header, _, code = module(Circuit(model)).partition("\n\n")
    assert code == module(Circuit(model_of(model.formulas))).partition("\n\n")[2]
    assert "translate_" not in header and not re.search(r"^(?!//)|^// verilator", header, re.M)


@seeded
@given(st.text("/*\\`\r\n\0a é"))
def test_a_comment_is_one_plain_line(text):
    line = comment([text])
    assert re.fullmatch(r"//[ -~]*\n", line) and not re.search(r"/\*|\*/|//|[`\\]", line[2:])


def test_info_prices_each_model_without_amaranth():
    code = "import sys; sys.modules['amaranth'] = None; from madgp.cli import main; main()"
    shown = subprocess.check_output([sys.executable, "-c", code, "info", PENDULUM], text=True)
    assert re.search(r"size +error +MADs +latency +LUTs +formula", shown)
    for index, model in enumerate(load(PENDULUM).models_):
        mads, latency, luts = Circuit(model).cost[:3]
        assert re.search(rf" {index} .* {mads} +{latency} +{luts:,} ", shown)
