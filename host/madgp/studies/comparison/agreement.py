"""Whether back ends agree: on each operator, and on a search that runs on them side by side."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from madgp.backends.base import Backend, Batch, column_count
from madgp.backends.selftest import operator_values
from madgp.data.training import Data, read_data
from madgp.estimators.parameters import Parameters
from madgp.finishing.front import front_of
from madgp.formulas.assembler import assemble
from madgp.formulas.nodes import Column
from madgp.search.base import Search
from madgp.search.problem import Problem
from madgp.search.settings import Settings
from madgp_golden.floats import to_values
from madgp_golden.moments import pair_index
from madgp_golden.operands import sample_operands
from madgp_golden.operators import Op
from madgp_golden.program import CONSTANT, KEEP, REGISTER, Program, kind_of, payload_of

SAME = "same"
_OWNER = "madgp compare"


class Inputs(NamedTuple):
    """The variables as a search sees them, for naming what differs in the user's terms."""

    names: Sequence[str]
    values: NDArray[np.float32]  # variables × the user's rows


class _Job(NamedTuple):
    program: Program
    ranges: NDArray[np.float32]  # columns × 2
    moments: NDArray[np.int64]


class _Witness:
    """A back end that keeps what it has answered."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.jobs: list[_Job] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self.backend, name)

    run_jobs = Backend.run_jobs

    def measure(self, batch: Batch) -> None:
        self.backend.measure(batch)
        answers = Batch(*map(self.backend.engine.download, batch))
        for job, program in answers.programs():
            count = column_count(program)
            ranges = np.column_stack([answers.lows[job, :count], answers.highs[job, :count]])
            moments = answers.moments[job, : pair_index(count, 0)]
            self.jobs.append(_Job(program.copy(), ranges, moments.copy()))


def _differing(a: NDArray[np.float32], b: NDArray[np.float32]) -> NDArray[np.bool_]:
    return np.asarray(a.view(np.uint32) != b.view(np.uint32))


def _mismatch(found: np.float32, wanted: np.float32) -> str:
    return ", not ".join(f"{x!s} ({x.view(np.uint32):#010x})" for x in (found, wanted))


def _operator_verdict(op: Op, operands: Any, wanted: Any, found: Any) -> str:
    if not len(places := np.flatnonzero(_differing(wanted, found))):
        return SAME
    arguments = ", ".join(map(str, operands[: op.arity, (at := places[0])]))
    return f"{len(places):,} differ; {op.label}({arguments}) is {_mismatch(found[at], wanted[at])}"


def _terms(program: Program, names: Sequence[str]) -> list[str]:
    """The text of each of a program's columns."""
    registers: dict[int, str] = {}

    def read(source: int) -> str:
        payload = payload_of(source)
        if kind_of(source) == CONSTANT:
            return str(np.uint32(payload).view(np.float32))
        if kind_of(source) == REGISTER:
            return registers[payload]
        return names[payload] if payload < len(names) else "<weight or target>"

    terms = []
    for code, destination, *sources, emit in program.tolist():
        arguments = ", ".join(map(read, sources[: Op(code).arity]))
        registers[destination] = f"{Op(code).label}({arguments})"
        terms += [registers[destination]] * (emit != KEEP)
    return terms


def _explain(wanted: _Job, found: _Job, backends: Sequence[Backend], inputs: Inputs) -> str:
    program = wanted.program
    if not np.array_equal(program, found.program):
        return "the back ends bred different terms"
    terms = _terms(program, inputs.names)
    right, wrong = (backend.values(program) for backend in backends)
    if (places := np.argwhere(_differing(right, wrong))).size:
        column, row = places[0]
        cells = backends[0].values(assemble([*map(Column, range(len(inputs.names)))]))[:, row]
        # A search may shuffle the rows, so the user's is found by its cells.
        own_row = (inputs.values == cells[:, None]).all(axis=0).argmax()
        mismatch = _mismatch(wrong[column, row], right[column, row])
        return f"the term {terms[column]} on row {own_row + 1:,} is {mismatch}"
    if (columns := np.flatnonzero(_differing(wanted.ranges, found.ranges).any(axis=1))).size:
        return f"the range of the term {terms[columns[0]]} differs, though its values agree"
    pair, group = np.argwhere(wanted.moments != found.moments)[0]
    i, j = np.transpose(np.tril_indices(len(terms)))[pair]
    return f"the moment of {terms[i]} and {terms[j]} differs in group {group} of the rows"


def _models(search: Search) -> list[object]:
    return [(model.terms, model.numbers.tobytes()) for model in front_of(search.archive()).models]


def _run_verdict(
    start: Callable[[Backend], Search],
    backends: Sequence[Backend],
    generations: int,
    inputs: Inputs,
) -> str:
    """Where the second back end's run first differs from the first one's, if it does."""
    witnesses = [_Witness(backend) for backend in backends]
    wanted, found = (start(cast(Backend, witness)) for witness in witnesses)
    for generation in range(1, generations + 1):
        is_same = wanted.step() == found.step()
        for right, wrong in zip(*(witness.jobs for witness in witnesses), strict=False):
            if not all(map(np.array_equal, right, wrong)):
                return f"in generation {generation}, {_explain(right, wrong, backends, inputs)}"
        if not is_same:
            return f"in generation {generation}, the same moments score differently"
        for witness in witnesses:
            witness.jobs.clear()
    return SAME if _models(wanted) == _models(found) else "the final models differ"


def _inputs(data: Data, table: pd.DataFrame, settings: Settings, search: str) -> Inputs:
    names, X = data.layout.columns, data.layout.matrix(table, _OWNER).astype(np.float64)
    if search == "paper":
        return Inputs(names, to_values(X.T))
    view = Problem(data.rows(), settings).view
    return Inputs([names[j] for j in view.used], to_values(view.conditioning.apply(X).T[view.used]))


def agreement(
    backends: Mapping[str, Backend],
    X: pd.DataFrame,
    y: pd.Series,
    parameters: Parameters,
    operand_count: int,
) -> pd.DataFrame:
    """A row for each check, and a column for each back end but the first: SAME, or what differs."""
    (_, reference), *others = backends.items()
    data = read_data(X, y, None, _OWNER, classify=False)
    rows, settings = data.rows(), parameters._settings(parameters._draw_seed())
    inputs, generations = _inputs(data, X, settings, parameters.search), parameters.generations
    start = partial(parameters._open_search, rows, settings)
    operands = sample_operands(operand_count, settings.seed)
    wanted = operator_values(reference, operands)
    table = {"check": [*(op.label for op in Op), f"run of {generations} generations"]}
    for name, backend in others:
        found = operator_values(backend, operands)
        table[name] = list(map(_operator_verdict, Op, [operands] * len(Op), wanted, found))
        table[name].append(_run_verdict(start, (reference, backend), generations or 1, inputs))
    return pd.DataFrame(table)
