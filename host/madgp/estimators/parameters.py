"""The estimators' parameters, their checks, and the search and back end that they choose."""

import math
import os
from collections.abc import Collection, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Literal, Self

import numpy as np

from madgp.backends import open_backend, using_backend
from madgp.backends.base import Backend, Work
from madgp.data.rows import Rows
from madgp.data.sampling import Split
from madgp.errors import MadgpError
from madgp.estimators.knowledge import read_functions
from madgp.formulas.operators import DEFAULT_OPERATORS
from madgp.formulas.primitives import find_operators, find_primitives
from madgp.models.model import UNDEFINED
from madgp.search import losses
from madgp.search.base import Search
from madgp.search.paper.configurations import PUBLISHED_OPERATORS
from madgp.search.settings import MAX_POPULATION, Settings
from madgp_golden.recipe import PrimitiveSet

SMALL_ROWS = 2000  # a short search on fewer is not worth a cluster's or a board's round trips
MAX_EFFORT = 1e6
MAX_SIZE = 10_000
MAX_SEED = 2**63 - 1


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if not isinstance(value, str | bool | np.bool_) or value not in choices:
        raise MadgpError(f"unknown {name} {value!r}: choose from {', '.join(map(str, choices))}")


def _whole(name: str, value: Any, least: int, most: int | None = None) -> int | None:
    if value is None:
        return None
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not is_whole or not least <= value <= (most or math.inf):
        span = f"from {least} to {most:,}" if most else f"of at least {least}"
        raise MadgpError(f"{name} must be a whole number {span}, not {value!r}")
    return int(value)


@dataclass(kw_only=True, repr=False, eq=False)
class Parameters:
    """As scikit-learn asks, the constructor only stores them. docs/python.md describes each."""

    effort: float = 1
    generations: int | None = None
    population_size: int | None = None
    max_size: int | None = None
    operators: str | Iterable[str] | None = None
    functions: Mapping[str, str] | None = None
    primitives: str | PrimitiveSet = "mad10"
    backend: str | Backend = "auto"
    search: str = "terms"
    configuration: int | None = None
    deploy: str = "exact"
    undefined: str = "nan"
    loss: str = "auto"
    outliers: str = "auto"
    validate: bool = True
    selection: str = "tournament"
    search_rows: int | Literal["auto", "all"] = "auto"
    tune_constants: bool = True
    max_time: float | None = None
    checkpoint: str | os.PathLike[str] | None = None
    warm_start: bool = False
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | None = None
    verbose: int = 0

    @classmethod
    def paper(cls, configuration: int, **parameters: Any) -> Self:
        """M5GP as published, in its configuration 1 to 12."""
        return cls(search="paper", configuration=configuration, **parameters)

    def set_params(self, **parameters: Any) -> Self:
        """Scikit-learn's own, which checks the names, comes first in the public estimators."""
        vars(self).update(parameters)
        return self

    def _parameters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in sorted(field.name for field in fields(self))}

    def _open_search(
        self, rows: Rows, settings: Settings, backend: Backend, split: Split | None = None
    ) -> Search:
        check_choice("search", self.search, ["terms", "paper"])
        if self.search == "paper":
            from madgp.search.paper.search import PaperSearch

            return PaperSearch(rows, settings, backend, self.configuration)
        if self.configuration is not None:
            raise MadgpError("a configuration belongs to the published search: add search='paper'")
        if (template := settings.knowledge.template) and not template.parts:
            from madgp.forms.curve_search import CurveSearch

            return CurveSearch(rows, settings, split)
        if settings.knowledge.has_form:
            from madgp.forms.part_search import PartSearch

            return PartSearch(rows, settings, backend, split)
        from madgp.search.terms.peeling import PeelingSearch

        return PeelingSearch(rows, settings, backend, split)

    def _known(self) -> dict[str, Any]:
        """What the user says of the formula, as JSON values."""
        return {}

    def _default_operators(self) -> frozenset[str]:
        return PUBLISHED_OPERATORS if self.search == "paper" else DEFAULT_OPERATORS

    def _threads(self) -> int:
        from joblib import effective_n_jobs

        return int(effective_n_jobs(self.n_jobs))

    def _open_cpu(self) -> Backend:
        """For a short search: every back end gives the same model, and this is the quickest."""
        return open_backend("cpu", find_primitives(self.primitives), threads=self._threads())

    def _open_backend(
        self, rows: Rows, generations: int | None = None
    ) -> AbstractContextManager[Backend]:
        """For the fit's own search, or for one of so many generations."""
        name = getattr(rows, "backend", "auto") if self.backend == "auto" else self.backend
        if generations and len(rows) < SMALL_ROWS and self.search != "paper":
            name = "auto" if name in ("auto", "cuda") else "cpu"
        primitives, work = find_primitives(self.primitives), self._work(len(rows))
        work = work._replace(generations=generations or self.generations or work.generations)
        return using_backend(name, primitives, threads=self._threads(), work=work)

    def _work(self, rows: int) -> Work:
        settings = self._settings(0)
        if self.search == "paper":
            from madgp.search.paper.search import expected_work

            return expected_work(rows, settings, self.configuration)
        from madgp.search.terms.budget import expected_work as usual_work

        return usual_work(rows, settings)

    def _draw_seed(self) -> int:
        if self.random_state is None or isinstance(self.random_state, np.random.RandomState):
            return int((self.random_state or np.random).randint(2**31 - 1))
        return _whole("random_state", self.random_state, 0, MAX_SEED) or 0

    def _undefined(self) -> str:
        """Checked at each use, since it may be set after the fit."""
        check_choice("undefined", self.undefined, UNDEFINED)
        return self.undefined

    def _settings(self, seed: int) -> Settings:
        """This checks the other parameters too."""
        _whole("generations", self.generations, 1)
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or self.n_jobs == 0):
            raise MadgpError(
                f"n_jobs must be a count of threads or -1 for all, not {self.n_jobs!r}"
            )
        limit: Any = self.max_time
        if limit is not None and not (isinstance(limit, Real) and float(limit) > 0):
            raise MadgpError(f"max_time must be a positive number of seconds, not {limit!r}")
        effort: Any = self.effort
        if (
            isinstance(effort, bool)
            or not isinstance(effort, Real)
            or not 0 < float(effort) <= MAX_EFFORT
        ):
            raise MadgpError(
                f"effort must be a number above 0 and up to {MAX_EFFORT:,.0f}, not {effort!r}"
            )
        if self.search == "paper" and effort != 1:
            raise MadgpError("the paper search has no effort: set population_size and generations")
        for name, kind in (("backend", (str, Backend)), ("selection", (str,))):
            if not isinstance(getattr(self, name), kind):
                raise MadgpError(f"{name} must be a name, not {getattr(self, name)!r}")
        check_choice("deploy", self.deploy, ["exact", "same"])
        self._undefined()
        check_choice("loss", self.loss, losses.NAMES)
        if self.search == "paper" and self.loss not in ("auto", "squared"):
            raise MadgpError(f"the paper search has no {self.loss} loss: use the terms search")
        check_choice("outliers", self.outliers, ["auto", "keep"])
        check_choice("validate", self.validate, [True, False])
        check_choice("tune_constants", self.tune_constants, [True, False])
        check_choice("warm_start", self.warm_start, [True, False])
        operators = None if self.operators is None else find_operators(self.operators)
        if functions := read_functions(self.functions):
            operators = (operators or DEFAULT_OPERATORS) | frozenset(functions.values())
        if self.search == "paper" and (known := [*self._known(), *["functions"] * bool(functions)]):
            raise MadgpError(f"the paper search takes no {known[0]}: use the terms search")
        search_rows = self.search_rows
        if search_rows not in ("auto", "all"):
            search_rows = _whole("search_rows, unless 'auto' or 'all',", search_rows, 16) or "auto"
        return Settings(
            seed=seed,
            effort=float(effort),
            operators=operators,
            population_size=_whole("population_size", self.population_size, 2, MAX_POPULATION),
            max_size=_whole("max_size", self.max_size, 1, MAX_SIZE),
            selection=self.selection,
            search_rows=search_rows,
            tune_constants=bool(self.tune_constants),
            loss="squared" if self.search == "paper" else self.loss,
        )
