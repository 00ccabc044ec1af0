"""A model as plain equations."""

from madgp.formulas.printing import as_text, quoted
from madgp.models.model import Model


def feature_names(model: Model) -> list[str]:
    """The features' own names, unless a column has one of them."""
    names = list(model.names)
    while set(names) & set(model.context.columns):
        names = [f"f{name}" for name in names]
    return names


def equations(model: Model, with_scores: bool = True) -> str:
    """A line for each target or feature, and then one for each class's score."""
    names = feature_names(model) if model.discriminant else model.names
    lines = [
        f"{quoted(name)} = {as_text(formula, model.context.columns)}\n"
        for name, formula in zip(names, model.formulas, strict=True)
    ]
    if model.discriminant and with_scores:
        scores = zip(model.context.classes, model.discriminant.formulas(), strict=True)
        lines += [f"score[{label!r}] = {as_text(score, names)}\n" for label, score in scores]
    return "".join(lines)
