"""A model as a Python module and as a C source file, neither of which needs madgp.

Users' names appear only inside string literals.
"""

import re
from collections.abc import Iterable, Mapping

from madgp.formulas.algebra import inlined
from madgp.formulas.nodes import Function, Node, walk
from madgp.formulas.operators import OPERATORS
from madgp.formulas.printing import Dialect, float_number
from madgp.models.model import Model

_PYTHON_HELPER = "def {name}({parameters}):\n    return {body}\n\n\n"
_C_HELPER = "static double madgp_{name}({parameters}) {{ return {body}; }}\n\n"

_PYTHON = '''\
"""{title}"""

import numpy as np

COLUMNS = {columns!r}
OUTPUTS = {outputs!r}
{box}

{rules}def formulas(X):
    x = X.T
    y = np.empty((len(OUTPUTS), len(X)))
{statements}    return y.T


def outputs(X):
    """Rows x OUTPUTS, from an array of COLUMNS or a DataFrame that has them."""
    X = np.ma.asarray(X[COLUMNS].to_numpy() if hasattr(X, "columns") else X)
    if X.dtype.kind in "mM":
        raise TypeError("give dates as seconds from 1970, and durations as seconds")
    X = X.astype(np.float64).filled(np.nan)
    with np.errstate(all="ignore"):
        y = formulas(X)
{clamp}    return y


def predict(X):
    return {prediction}
'''
_PYTHON_BOX = "LOWS = {!r}\nHIGHS = {!r}\nDEFAULTS = {!r}\n"
_PYTHON_CLAMP = """\
        if not np.isfinite(y).all():
            inside = formulas(np.clip(X, LOWS, HIGHS))
            y = np.where(np.isfinite(y), y, np.where(np.isfinite(inside), inside, DEFAULTS))
"""

_C = """\
/* {title} */
#include <math.h>

enum {{ MADGP_COLUMNS = {column_count}, MADGP_OUTPUTS = {output_count} }};
const char *const madgp_columns[MADGP_COLUMNS] = {{{columns}}};
const char *const madgp_outputs[MADGP_OUTPUTS] = {{{outputs}}};

{rules}static void formulas(const double *x, double *y) {{
{statements}}}

void madgp_predict(const double x[MADGP_COLUMNS], double y[MADGP_OUTPUTS]) {{
    formulas(x, y);
{clamp}}}
"""
_C_CLAMP = """\
    static const double lows[] = {{{}}};
    static const double highs[] = {{{}}};
    static const double defaults[] = {{{}}};
    double clamped[MADGP_COLUMNS], inside[MADGP_OUTPUTS];
    for (int k = 0; k < MADGP_OUTPUTS; k++) {{
        if (isfinite(y[k])) continue;
        for (int j = 0; j < MADGP_COLUMNS; j++) clamped[j] = fmin(fmax(x[j], lows[j]), highs[j]);
        formulas(clamped, inside);
        y[k] = isfinite(inside[k]) ? inside[k] : defaults[k];
    }}
"""
_C_CLASSIFY = """
/* The class's place in madgp_outputs. */
int madgp_classify(const double x[MADGP_COLUMNS]) {
    double scores[MADGP_OUTPUTS];
    int best = 0;
    madgp_predict(x, scores);
    for (int k = 1; k < MADGP_OUTPUTS; k++) if (scores[k] > scores[best]) best = k;
    return best;
}
"""


def _title(model: Model) -> str:
    if model.context.deploy == "same":
        return (
            "A madgp model with true functions: it differs from `predict` by the primitives' error."
        )
    return "A model found by madgp."


def _spellings(model: Model, is_c: bool) -> tuple[dict[str, str], str]:
    """How each operator is called, and helpers for those whose spelling repeats an argument."""
    used = {node.name for node in walk(*map(inlined, model.formulas)) if isinstance(node, Function)}
    calls, helpers = {}, ""
    for name in sorted(used | {"sqrt"}):
        operator = OPERATORS[name]
        places = ", ".join(["{0}", "{1}"][: operator.arity])
        calls[name] = operator.c if is_c else operator.python or f"np.{name}({places})"
        if re.search(r"({\d}).*\1", calls[name]):
            parameters = places.format(*("double " * is_c + each for each in "ab"))
            helper, body = _C_HELPER if is_c else _PYTHON_HELPER, calls[name].format(*"ab")
            helpers += helper.format(name=name, parameters=parameters, body=body)
            calls[name] = f"{'madgp_' * is_c}{name}({places})"
    return calls, helpers


def _assignments(
    model: Model, functions: Mapping[str, str], power: str | None, declaration: str
) -> list[str]:
    def assign(target: str, formulas: Iterable[Node], source: str, count: int) -> list[str]:
        dialect = Dialect([source.format(j) for j in range(count)], float_number, functions, power)
        return [f"{target.format(k)} = {dialect.write(f)}" for k, f in enumerate(formulas)]

    width, formulas = len(model.context.columns), map(inlined, model.formulas)
    if model.discriminant is None:
        return assign("y[{}]", formulas, "x[{}]", width)
    features = assign(declaration + "f{}", formulas, "x[{}]", width)
    return features + assign("y[{}]", model.discriminant.formulas(), "f{}", len(features))


def _box_and_defaults(model: Model) -> list[list[float]]:
    return [*model.context.box.tolist(), model.defaults.tolist()]


def python_module(model: Model, clamps: bool) -> str:
    if model.discriminant:
        prediction = "np.array(OUTPUTS)[outputs(X).argmax(axis=1)]"
    else:
        prediction = "outputs(X)[:, 0]" if len(model.names) == 1 else "outputs(X)"
    calls, helpers = _spellings(model, is_c=False)
    return _PYTHON.format(
        title=_title(model),
        columns=list(model.context.columns),
        outputs=list(model.outputs),
        box=_PYTHON_BOX.format(*_box_and_defaults(model)) if clamps else "",
        clamp=_PYTHON_CLAMP if clamps else "",
        rules=helpers,
        statements="".join(f"    {line}\n" for line in _assignments(model, calls, None, "")),
        prediction=prediction,
    )


def _c_string(text: object) -> str:
    """In UTF-8. A question mark could begin a trigraph."""
    plain = set(range(32, 127)) - set(b'"\\?')
    return '"' + "".join(chr(b) if b in plain else f"\\{b:03o}" for b in str(text).encode()) + '"'


def c_source(model: Model, clamps: bool) -> str:
    arrays = (", ".join(map(repr, numbers)) for numbers in _box_and_defaults(model))
    calls, helpers = _spellings(model, is_c=True)
    lines = _assignments(model, calls, "pow", "const double ")
    source = _C.format(
        title=_title(model),
        column_count=len(model.context.columns),
        output_count=len(model.outputs),
        columns=", ".join(map(_c_string, model.context.columns)),
        outputs=", ".join(map(_c_string, model.outputs)),
        clamp=_C_CLAMP.format(*arrays) if clamps else "",
        rules=helpers,
        statements="".join(
            f"    {line};\n" for line in lines + ["(void)x"] * (not model.used_columns)
        ),
    )
    return source + (_C_CLASSIFY if model.discriminant else "")
