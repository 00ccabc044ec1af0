"""Steps one search on two back ends side by side, and finds where they first part."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from madgp.backends.base import Backend, Batch, column_count
from madgp.finishing.front import front_of
from madgp.formulas.assembler import assemble
from madgp.formulas.nodes import Column
from madgp.numerics.compiled import Stage
from madgp.search.base import Search
from madgp.studies.comparison.operators import differing, spelled
from madgp_golden.moments import pair_index
from madgp_golden.operators import Op
from madgp_golden.program import (
    CONSTANT,
    KEEP,
    REGISTER,
    Program,
    kind_of,
    payload_of,
)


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

    def run_jobs(self, prepare: Stage, batch: Batch, conclude: Stage, *args: Any) -> None:
        self.backend.run_jobs(prepare, batch, conclude, *args)
        answers = Batch(*map(self.backend.engine.download, batch))
        for job, program in answers.programs():
            count = column_count(program)
            ranges = np.column_stack([answers.lows[job, :count], answers.highs[job, :count]])
            moments = answers.moments[job, : pair_index(count, 0)]
            self.jobs.append(_Job(program.copy(), ranges, moments.copy()))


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
    if (places := np.argwhere(differing(right, wrong))).size:
        column, row = places[0]
        cells = backends[0].values(assemble([*map(Column, range(len(inputs.names)))]))[:, row]
        # A search may shuffle the rows, so the user's is found by its cells.
        own_row = (inputs.values == cells[:, None]).all(axis=0).argmax()
        return (
            f"the term {terms[column]} on row {own_row + 1:,} is {spelled(wrong[column, row])}, "
            f"not {spelled(right[column, row])}"
        )
    if (columns := np.flatnonzero(differing(wanted.ranges, found.ranges).any(axis=1))).size:
        return f"the range of the term {terms[columns[0]]} differs, though its values agree"
    pair, group = np.argwhere(wanted.moments != found.moments)[0]
    i, j = np.transpose(np.tril_indices(len(terms)))[pair]
    return f"the moment of {terms[i]} and {terms[j]} differs in group {group} of the rows"


def _first_difference(witnesses: Sequence[_Witness], inputs: Inputs) -> str | None:
    for wanted, found in zip(*(witness.jobs for witness in witnesses), strict=False):
        if not all(map(np.array_equal, wanted, found)):
            return _explain(wanted, found, [witness.backend for witness in witnesses], inputs)
    return None


def _models(search: Search) -> list[object]:
    return [(model.terms, model.numbers.tobytes()) for model in front_of(search.archive()).models]


def run_verdict(
    start: Callable[[Backend], Search],
    backends: Sequence[Backend],
    generations: int,
    inputs: Inputs,
) -> str | None:
    """Where the second back end's run first differs from the first one's, if it does."""
    witnesses = [_Witness(backend) for backend in backends]
    wanted, found = (start(cast(Backend, witness)) for witness in witnesses)
    for generation in range(1, generations + 1):
        is_same = wanted.step() == found.step()
        difference = _first_difference(witnesses, inputs)
        if difference or not is_same:
            return (
                f"in generation {generation}, {difference or 'the same moments score differently'}"
            )
        for witness in witnesses:
            witness.jobs.clear()
    return None if _models(wanted) == _models(found) else "the final models differ"
