"""A fitted model in words."""

import math
from collections.abc import Sequence

import numpy as np

from evoplug.formatting import printable
from evoplug_state_space.model.structure import Structure

BLOCKS = {
    "Hammerstein": ("curve", "linear dynamics"),
    "Wiener": ("linear dynamics", "curve"),
    "Hammerstein-Wiener": ("curve", "linear dynamics", "curve"),
    "Wiener-Hammerstein": ("linear dynamics", "curve", "linear dynamics"),
}
_SHAPES = {
    "smooth": "a rounded corner",
    "saturating": "levels off at both ends",
    "abs": "a sharp corner",
    "friction": "a sharp step",
    "cubic": "a cube",
    "curve": "a fitted curve",
    "product": "a product of two signals",
}
_PLACES = {
    "input": "on the inputs",
    "inside": "between two linear parts",
    "output": "on the outputs",
    "loop": "in a feedback loop",
}
_EXACT = 1e-9


def describe(
    structure: Structure, input_names: Sequence[str], output_names: Sequence[str], n_members: int
) -> str:
    network = structure.network
    inputs, outputs = (", ".join(map(printable, names)) for names in (input_names, output_names))
    kind = "Nonlinear" if structure.units else "Linear"
    lines = [f"{kind} state-space model of order {network.n_states}, from {inputs} to {outputs}."]
    if n_members > 1:
        lines.append(f"It is the best of the {n_members} members whose runs are averaged.")
    if structure.chain in BLOCKS:
        blocks = " -> ".join([inputs, *BLOCKS[structure.chain], outputs])
        lines.append(f"It is a {structure.chain} chain: {blocks}")
    for name, delay in zip(input_names, network.delays, strict=True):
        if delay:
            lines.append(f"Dead time of {printable(name)}: {delay} row(s)")
    lines.append(
        "Poles, with each unit replaced by its nearest line:" if structure.units else "Poles:"
    )
    lines += [f"    {_pole(pole)}" for pole in structure.poles if pole.imag >= 0]
    if structure.units:
        lines.append("Units, with their nonlinear effect as a share of the outputs' spread:")
    for number, unit in enumerate(structure.units, 1):
        where = _PLACES[unit.place]
        lines.append(
            f"    {number}. {unit.kind} ({_SHAPES[unit.kind]}), {where}: {unit.effect:.1%}"
        )
    return "\n".join(lines)


def _pole(pole: complex) -> str:
    if abs(pole - 1) < _EXACT:
        return "1: an integrator"
    text = f"{pole.real:.5g}" + (f" ± {pole.imag:.5g}i" if pole.imag else "")
    if abs(pole) >= 1:
        return f"{text}: does not decay"
    if abs(pole) < _EXACT:
        return f"{text}: a delay of one row"
    rate = np.log(pole)
    if not rate.imag:
        return f"{text}: time constant {-1 / rate.real:.3g} rows"
    return (
        f"{text}: period {2 * math.pi / rate.imag:.3g} rows, damping {-rate.real / abs(rate):.2g}"
    )
