"""Puts formulas for a template's parts into it, and says what the rows ask of one part."""

from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

import numpy as np

from madgp.data.rows import ArrayRows, Block
from madgp.formulas.algebra import simplify
from madgp.formulas.curves import Curve, numbered, with_constants
from madgp.formulas.nodes import Column, Node, Sum, map_columns
from madgp.formulas.tape import Tape
from madgp.numerics.arrays import Array
from madgp.search.knowledge import FIRST_PART, Knowledge, Template
from madgp.search.losses import Loss, RelativeLoss

ALIKE_WEIGHTS = 1e-3  # weights that differ by a smaller share are left out


def _with_parts(template: Template, pieces: list[Node]) -> Node:
    return map_columns(
        template.form, lambda c: pieces[c.position - FIRST_PART] if c.position >= FIRST_PART else c
    )


def _applied(form: Node, nodes: list[Node]) -> Node:
    return map_columns(
        form, lambda c: Sum((nodes[c.position], -c.shift)) if c.shift else nodes[c.position]
    )


@dataclass(frozen=True)
class Assembly:
    template: Template
    pieces: list[Node]  # each part, in the curve's columns and constants
    forms: list[tuple[Node, int]]  # and in its own arguments, with how many constants follow those
    curve: Curve

    @classmethod
    def of(
        cls,
        template: Template,
        parts: list[Node],
        named: Array,
        knowledge: Knowledge,
        frees_simple: bool,
    ) -> Self:
        """A part is a formula of its arguments. `named` are the template's own constants."""
        width, pieces, values = len(knowledge.columns), [], named.tolist()
        forms = []
        for part, arguments in zip(parts, template.parts, strict=True):
            form, numbers = with_constants(
                part, len(arguments), frees_simple or isinstance(part, float)
            )
            own = [*arguments, *(Column(width + len(values) + k) for k in range(len(numbers)))]
            pieces.append(_applied(form, own))
            forms.append((form, len(numbers)))
            values += numbers
        names = numbered([*knowledge.columns, *template.names])
        all_names = (*template.names, *islice(names, len(values) - len(named)))
        curve = Curve(
            _with_parts(template, pieces), width, all_names, np.array(values), knowledge.groups
        )
        return cls(template, pieces, forms, curve)

    def wanted(
        self, part: int, block: Block, unit: float, loss: Loss, is_pooled: bool
    ) -> tuple[ArrayRows, str]:
        """The part's arguments, its values that would meet the rows to first order, and a loss.

        Pooled groups keep their residuals, but around the curve of the typical constants.
        """
        curve, pieces = self.curve, list(self.pieces)
        nudge = curve.width + len(curve.names)
        pieces[part] = Sum((pieces[part], Column(nudge)))
        tape = Tape([_with_parts(self.template, pieces), pieces[part], *self.template.parts[part]])
        tape.differentiate([tape.step_of(nudge)])

        def columns(at: Curve) -> Array:
            return tape.columns(
                np.column_stack([block.X, at.constants_of(block.X), np.zeros(len(block.X))])
            )

        whole, own, *arguments, slopes = columns(curve)
        with np.errstate(all="ignore"):
            steps, roots = (
                (block.Y[:, 0] * unit - whole) / slopes,
                loss.root_weights(block)[0] * slopes / unit,
            )
            is_relative = isinstance(loss, RelativeLoss)
            if is_pooled and curve.varying:
                _, typical, *arguments, _ = columns(curve.with_table(curve.table, frozenset()))
                ratios = typical / own if is_relative else 1.0
                own, steps, roots = typical, steps * ratios, roots / ratios
            X, z = np.column_stack(arguments), own + steps
            if is_relative:
                roots = (
                    roots
                    / RelativeLoss.of(np.nan_to_num(z)[None]).root_weights(
                        Block(X, z[:, None], None)
                    )[0]
                )
            weights = (
                np.square(roots / np.abs(np.nan_to_num(roots, posinf=0, neginf=0)).max())
                * block.row_weights
            )
        is_kept = np.isfinite(X).all(axis=1) & np.isfinite(z * weights) & (weights > 0)
        is_kept &= (z != 0) | (not is_relative)
        weights = weights[is_kept]
        is_alike = not len(weights) or np.ptp(weights) < ALIKE_WEIGHTS * weights.max()
        rows = ArrayRows(X[is_kept], z[is_kept, None], None if is_alike else weights)
        return rows, RelativeLoss.name if is_relative else Loss.name

    def parts(self, values: Array) -> list[Node]:
        """Each as a formula of its arguments, with the curve's constants at these values."""
        parts, first = [], len(self.template.names)
        for (form, count), arguments in zip(self.forms, self.template.parts, strict=True):
            own = Curve(form, len(arguments), (), values[:0])
            parts.append(simplify(own.filled(values[first : (first := first + count)].tolist())))
        return parts

    def at(self, curve: Curve) -> Self:
        return replace(self, curve=curve)
