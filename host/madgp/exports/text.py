"""A model as plain equations."""

from madgp.formulas.printing import as_text, quoted
from madgp.models.model import Model


def formula_names(model: Model) -> list[str]:
    """A classifier's features get other names if a column has one of theirs."""
    names = list(model.names)
    while model.discriminant and set(names) & set(model.context.columns):
        names = [f"f{name}" for name in names]
    return names


def equations(model: Model, with_scores: bool = True) -> str:
    """A line for each target or feature, and then one for each class's score."""
    names = formula_names(model)
    lines = [
        f"{quoted(name)} = {as_text(formula, model.context.columns)}\n"
        for name, formula in zip(names, model.formulas, strict=True)
    ]
    if model.discriminant and with_scores:
        scores = zip(model.context.classes, model.discriminant.formulas(), strict=True)
        lines += [f"score[{label!r}] = {as_text(score, names)}\n" for label, score in scores]
    return "".join(lines)
