"""A model as a program for the evaluation core, with what a host must do around it."""

import json

import numpy as np

from madgp.errors import MadgpError
from madgp.formulas.primitives import find_primitives
from madgp.models.model import Model
from madgp_golden import wire
from madgp_golden.operators import OPCODE_BITS
from madgp_golden.program import (
    DEST,
    EMIT,
    KEEP,
    LEFT,
    OP,
    RIGHT,
    VARIABLE,
    kind_of,
    operand,
    payload_of,
    sources,
)
from madgp_golden.recipe import PrimitiveSet

FORMAT = "madgp-image"
VERSION = 1
WIRE_VERSION = 2  # whose lines these are: later ones are packed from them, for one chip
INSTRUCTION = {"op": OPCODE_BITS, "dest": 5, "emit": 1, "left": 2, "right": 2}


def program_image(model: Model) -> str:
    primitives = find_primitives(model.context.primitives)
    if not isinstance(primitives, PrimitiveSet):
        raise MadgpError("no core has the 'exact' primitives: fit with a set such as mad10")
    program, conditioning, units = model.core
    addresses: dict[int, int] = {}
    placed, columns = program.copy(), model.context.columns
    for line in placed:
        for side in (side for side in (LEFT, RIGHT) if kind_of(line[side]) == VARIABLE):
            address = addresses.setdefault(payload_of(line[side]), len(addresses))
            line[side] = operand(VARIABLE, address)
    kinds, payloads = sources(placed)
    fields = {"op": placed[:, OP], "dest": placed[:, DEST], "emit": 1 * (placed[:, EMIT] != KEEP)}
    words = wire.pack(INSTRUCTION, **fields, left=kinds[:, 0], right=kinds[:, 1])
    lines = np.column_stack([words, payloads])
    image = {
        "format": FORMAT,
        "version": VERSION,
        "wire_version": WIRE_VERSION,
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
