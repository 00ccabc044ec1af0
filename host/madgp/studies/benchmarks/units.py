"""How many more laws of physics are found once the search is told the units."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from madgp.estimators.scikit import M5GPRegressor
from madgp.studies.benchmarks.laws import parse_law, size, values
from madgp.studies.benchmarks.runs import Run, Task, code_stamp

ROWS, NOISE = 100, 0.003
UNITS = {
    "m": "kg", "M": "kg", "x": "m", "r": "m", "L": "m", "t": "s", "v": "m/s", "u": "m/s",
    "g": "m/s^2", "w": "1/s", "k": "N/m", "b": "kg/s", "F": "N", "E": "J", "kB": "J/K",
    "T": "K", "h": "J*s", "rho": "kg/m^3", "p": "Pa", "mu": "Pa*s", "s": "N/m", "D": "m^2/s",
    "q": "C", "eps": "F/m", "V": "V", "R": "ohm", "C": "F", "H": "H", "G": "m^3/kg/s^2",
}  # fmt: skip
# Each with its unit and an idle column.
LAWS = (
    ("F/sqrt((k - m*w**2)**2 + b**2*w**2)", "m", "T"),
    ("V/sqrt(R**2 + (w*H - 1/(w*C))**2)", "A", "m"),
    ("m*g/b*(1 - exp(-b*t/m))", "m/s", "T"),
    ("sqrt(m*g/(rho*r**2))*tanh(t*sqrt(g*rho*r**2/m))", "m/s", "q"),
    ("m/sqrt(4*pi*D*t)*exp(-x**2/(4*D*t))", "kg/m", "T"),
    ("h*w**3/(v**2*(exp(h*w/(kB*T)) - 1))", "J/m^2", "q"),
    ("sqrt((g/L + s/(rho*L**3))*tanh(x/L))", "1/s", "T"),
    ("q/(4*pi*eps)*(1/sqrt(r**2 + x**2) - 1/sqrt(r**2 + (x + L)**2))", "V", "m"),
    ("q/(4*pi*eps*r)*exp(-r/L)*(1 + r/L)/r", "V/m", "T"),
    ("p*exp(-m*g*x/(kB*T))", "Pa", "q"),
    ("pi*r**4*(p + rho*g*x)/(8*mu*L)", "m^3/s", "T"),
    ("sqrt(v**2 + 2*G*M*(1/r + 1/x))", "m/s", "T"),
    ("x*exp(-b*t/(2*m))*cos(w*t)", "m", "T"),
    ("V*(1 - exp(-t/(R*C))) + q/C*exp(-t/(R*C))", "V", "m"),
    ("(m*v + M*u)**2/(2*(m + M)) + m*g*x", "J", "T"),
    ("u*log(1 + M/m) - g*t", "m/s", "q"),
    ("E/(1 + E*(1 - cos(x/r))/(m*v**2))", "J", "T"),
    ("2*pi*sqrt((r**2/2 + L**2)/(g*L + k*x**2/m))", "s", "T"),
    ("6*pi*mu*r*v + rho*r**2*v**2/2 + s*r", "N", "T"),
    ("h*w*(1/2 + 1/(exp(h*w/(kB*T)) - 1))", "J", "m"),
)


def _attempt(text: str, unit: str, idle: str, has_units: bool, seed: int) -> Run:
    """A law is found if a short formula is within the noise of it, on rows of a wider range."""
    law, rng = parse_law(text, UNITS), np.random.default_rng(seed)
    names = [*sorted(map(str, law.free_symbols)), idle]
    X, wider = (
        pd.DataFrame(np.exp(rng.uniform(-reach, reach, (rows, len(names)))), columns=names)
        for reach, rows in ((0.6, ROWS), (0.9, 1000))
    )
    y = values(law, X) * (1 + NOISE * rng.normal(size=ROWS))
    model, started = M5GPRegressor(random_state=seed, validate=False), time.process_time()
    if has_units:
        model.set_params(units={name: UNITS[name] for name in names}, target_unit=unit)
    formula, seconds = model.fit(X, y).sympy(), time.process_time() - started
    misses = np.nan_to_num(np.abs(values(formula, wider) / values(law, wider) - 1), nan=1.0)
    is_found = np.quantile(misses, 0.9) < NOISE and size(formula) <= 2 * size(law) + 6
    return {"found": bool(is_found), "cpu_s": seconds, "formula": str(formula)}


def tasks(seeds: int) -> Iterator[Task]:
    for seed in range(seeds):
        for law in LAWS:
            for has_units in (False, True):
                key = {"code": code_stamp(), "law": law[0], "units": has_units, "seed": seed}
                yield Task(key, partial(_attempt, *law, has_units, seed))
