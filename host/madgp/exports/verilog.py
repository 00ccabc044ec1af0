"""A model's circuit as one file of Verilog, under a comment that says how to use it."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from madgp.errors import MadgpError, needing_extra
from madgp.exports import text
from madgp.exports.circuit import Circuit

_TRIAL_ROWS = 4096
# What could end a comment, open another, call a macro, or stop a tool from reading on.
_UNSAFE = re.compile(r"[^ -~]|[\\`]|(?<=\*)/|(?<=/)[*/]|(?<=translate)[_ ]", re.IGNORECASE)


def comment(lines: Iterable[str]) -> str:
    """Users' text must not begin a line, where tools look for directives."""
    safe = (_UNSAFE.sub(lambda found: f"<U+{ord(found[0]):04X}>", line) for line in lines)
    return "".join(f"// {line}".rstrip() + "\n" for line in safe)


def summary(circuit: Circuit) -> str:
    schedule, cost = circuit.schedule, circuit.cost
    pace = "every clock" if circuit.interval == 1 else f"every {circuit.interval} clocks"
    wait = f" to {schedule.latency + circuit.interval - 1}" * (circuit.interval > 1)
    besides = "" if circuit.mad == "soft" else f" besides the {circuit.mad} blocks"
    return (
        f"A row {pace}, with a latency of {schedule.latency}{wait} clocks, on {cost.mads} "
        f"MAD{'s' * (cost.mads != 1)} and about {cost.luts:,} LUTs{besides}."
    )


def distance(circuit: Circuit) -> Iterator[str]:
    """How the circuit's outputs stand to `predict`'s, in sentences."""
    model = circuit.model
    if model.context.deploy == "same":
        yield "The outputs are those of predict, bit for bit."
        return
    X = circuit.training_like(_TRIAL_ROWS)
    found, true = circuit.results(X), model.values(X)
    is_defined = np.isfinite(true).all(axis=1)
    found, true = found[is_defined], true[is_defined]
    yield (
        f"The model is deployed as exact, and the circuit has {circuit.primitives.name}'s float32 "
        "functions: for equal bits, fit with --deploy same."
    )
    rows = f"On {len(true):,} random rows within the training ranges"
    if not is_defined.all():
        yield f"It also has a value on the {np.mean(~is_defined):.1%} of rows where predict fails."
    if model.discriminant:
        others = np.count_nonzero(found[:, 0] != true.argmax(axis=1))
        yield f"{rows}, the class differs from predict's in {others:,}."
    elif len(true):
        errors = np.abs(found.view(np.float32) - true)
        for name, error, values in zip(model.names, errors.T, true.T, strict=True):
            yield (
                f"{rows}, {name!r} is typically {np.median(np.abs(values)):.3g} in size, and "
                f"differs from predict's by {np.median(error):.1e} typically and {error.max():.1e} "
                "at most."
            )


def _header(circuit: Circuit) -> Iterator[str]:
    model, bits = circuit.model, circuit.port.lane_bits
    yield f"A model found by madgp, with the primitives {circuit.primitives.name}:"
    yield from (f"| {line}" for line in text.equations(model, with_scores=False).splitlines())
    yield from ("", summary(circuit), *distance(circuit), "")
    yield "A transfer is one row. aresetn is synchronous, and one clock of it is enough."
    used = circuit.schedule.netlist.lanes
    for j, column in enumerate(model.context.columns):
        lane = f"s_axis_tdata[{bits * j + circuit.port.bits - 1}:{bits * j}]"
        yield f"{lane:<24}{circuit.inputs:<9}{column!r}{' (not used)' * (j not in used)}"
    if model.discriminant:
        yield f"{'m_axis_tdata[31:0]':<24}{'uint32':<9}the class:"
        yield from (f"{k:>34} for {label!r}" for k, label in enumerate(model.outputs))
    else:
        for k, name in enumerate(model.names):
            yield f"{f'm_axis_tdata[{32 * k + 31}:{32 * k}]':<24}{'float32':<9}{name!r}"


def module(circuit: Circuit) -> str:
    circuit.check()
    with needing_extra("hdl"):
        from madgp_hdl.formula.verilog import formula_verilog
    name = str(circuit.name)
    is_word = re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name)
    modules = formula_verilog(circuit.schedule, name) if is_word else ""
    if f"module {name}(" not in modules:  # Yosys escapes a keyword
        raise MadgpError(
            f"a module cannot be named {name!r}: begin with a letter, go on with letters, digits "
            "and _, and avoid Verilog's keywords"
        )
    return f"{comment(_header(circuit))}\n{modules}"
