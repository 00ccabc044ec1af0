"""A model as plain equations."""

import math

from madgp.formulas.algebra import simplify
from madgp.formulas.printing import as_text, quoted
from madgp.models.model import Model


def formula_names(model: Model) -> list[str]:
    """A classifier's features get other names if a column has one of theirs."""
    names = list(model.names)
    while model.discriminant and set(names) & set(model.context.columns):
        names = [f"f{name}" for name in names]
    return names


def measured(value: float, error: float) -> str:
    """Such as 3.700 ± 0.012: the error has a second digit only below 3.5 of its first."""
    if not 1e-10 * abs(value) < error < math.inf:
        return f"{value:.10g}"
    last = math.floor(math.log10(error / 3.5))
    power = math.floor(math.log10(max(abs(value), error)))
    if power < 6 and last > -8:
        return " ± ".join(f"{round(x, -last):.{max(-last, 0)}f}" for x in (value, error))
    scaled = (f"{x / 10.0**power:.{power - last}f}" for x in (value, error))
    return f"({' ± '.join(scaled)})e{power}"


def constants(model: Model) -> str:
    """Each formula with names for its constants, and then a line for each value."""
    lines = []
    for target, estimate in zip(model.names, model.fitted, strict=True):
        names = model.context.columns + estimate.curve.names
        lines.append(f"{quoted(target)} = {as_text(simplify(estimate.curve.form), names)}")
    for name, value, error, *unit in model.constants.itertuples():
        lines.append(" ".join([f"  {name} = {measured(value, error)}", *filter(None, unit)]))
    return "\n".join(lines) + "\n"


def equations(model: Model, with_scores: bool = True) -> str:
    """A line for each target or feature, and then one for each class's score or group."""
    names, (formulas, columns) = formula_names(model), model.shown
    lines = [
        f"{quoted(name)} = {as_text(formula, columns)}\n"
        for name, formula in zip(names, formulas, strict=True)
    ]
    if model.discriminant and with_scores:
        scores = zip(model.context.classes, model.discriminant.formulas(), strict=True)
        lines += [f"score[{label!r}] = {as_text(score, names)}\n" for label, score in scores]
    for curve in (estimate.curve for estimate in model.estimates if estimate.curve.varying):
        for group, values in zip(curve.groups, curve.table.tolist(), strict=True):
            own = (f"{quoted(curve.names[k])} = {values[k]:.8g}" for k in sorted(curve.varying))
            lines.append(f"where {quoted(columns[group])}: {', '.join(own)}\n")
    return "".join(lines)
