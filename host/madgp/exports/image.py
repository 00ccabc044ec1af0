"""A model as a program for the evaluation core, with what a host must do around it."""

import json

from madgp.errors import MadgpError
from madgp.formulas.assembler import assemble
from madgp.formulas.expression import Expression, Variable, rewrite
from madgp.formulas.primitives import find_primitives
from madgp.models.core_form import core_outputs
from madgp.models.model import Model
from madgp_golden import wire
from madgp_golden.recipe import PrimitiveSet

FORMAT = "madgp-image"
VERSION = 1


def program_image(model: Model) -> str:
    primitives = find_primitives(model.context.primitives)
    if not isinstance(primitives, PrimitiveSet):
        raise MadgpError("no core has the 'exact' primitives: fit with a set such as mad10")
    addresses: dict[int, int] = {}

    def place(node: Expression) -> Expression:
        if isinstance(node, Variable):
            return Variable(addresses.setdefault(node.index, len(addresses)))
        return node

    expressions, units = core_outputs(model.linear)
    lines = wire.encode_program(assemble([rewrite(each, place) for each in expressions]))
    columns, conditioning = model.context.columns, model.linear.conditioning
    image = {
        "format": FORMAT,
        "version": VERSION,
        "wire_version": wire.VERSION,
        "primitives": primitives.name,
        "fingerprint": primitives.fingerprint,
        "inputs": [
            {"column": columns[j], "shift": conditioning.shifts[j], "scale": conditioning.scales[j]}
            for j in addresses
        ],
        "outputs": [{"name": n, "unit": unit} for n, unit in zip(model.names, units, strict=True)],
        "program": [" ".join(f"{word:08x}" for word in line) for line in lines.tolist()],
    }
    if model.discriminant:
        arrays = {name: array.tolist() for name, array in vars(model.discriminant).items()}
        image["discriminant"] = {"classes": model.context.classes} | arrays
    return json.dumps(image, indent=1) + "\n"
