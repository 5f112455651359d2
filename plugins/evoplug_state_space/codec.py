"""What a model file holds of a `StateSpace`."""

from dataclasses import replace
from typing import Any

import numpy as np
from deap.tools import Logbook

from evoplug.numerics.scaling import Scaling
from evoplug.saving import Fields
from evoplug_state_space.estimator import StateSpace
from evoplug_state_space.model.ensemble import Ensemble
from evoplug_state_space.model.filtering import Filter
from evoplug_state_space.model.structure import Structure
from evoplug_state_space.network import Network


class StateSpaceCodec:
    """Any `BaseDynamicModel`'s fields, and these.

    - `scaling`: each output's and input's centre, and its unit.
    - `members`: each filter as a network, with its `noise`, and the `weights` and `shapes`
      of the `nudged` copies that size its intervals.
    - `structure`: the best `network`, its linearised `A`, its `chain`, and `units` with `kind`,
      `place`, `effect` and `shape`.
    - `logbook`: the search's history.

    A network has the attributes of `Network`: `weights`, `free`, `kinds`, `shape_sizes`, `shapes`,
    `delays` and `starts`. Kinds count from 0: smooth, saturating, abs, friction, cubic and curve. A
    product is a 6 and then a 7.
    """

    type = StateSpace
    version = 2

    def encode(self, model: StateSpace) -> dict[str, Any]:
        shared = model.shared_fields()
        ensemble = model.ensemble_
        scalings = ensemble.output_scaling, ensemble.input_scaling
        return shared | {
            "members": list(map(_filter_fields, ensemble.filters)),
            "scaling": np.hstack([[scaling.centre, scaling.unit] for scaling in scalings]),
            "structure": model.structure_.encode(),
            "logbook": model.logbook_,
        }

    def decode(self, fields: Fields) -> StateSpace:
        model = StateSpace.restored(fields)
        n_outputs = len(model.output_names_)
        n_inputs = len(model.input_names_)
        filters = [_filter(Fields(own), n_outputs) for own in fields.list("members", dict)]
        model.structure_ = Structure.from_fields(Fields(fields.get("structure", dict)))
        for network in (model.structure_.network, *(own.network for own in filters)):
            if (network.n_outputs, network.n_inputs) != (n_outputs, n_inputs):
                raise ValueError("a member does not have the model's signals")
        if not (filters and model.history_):
            raise ValueError("it needs a member, and a history of at least one row")
        table = fields.array("scaling", float, 2, n_outputs + n_inputs)
        scalings = [Scaling(centre, unit, 0.0) for centre, unit in np.hsplit(table, [n_outputs])]
        model.ensemble_ = Ensemble(filters, *scalings)
        model.logbook_ = fields.get("logbook", Logbook)
        return model


def _filter_fields(member: Filter) -> dict[str, Any]:
    nudged = [{"weights": other.weights, "shapes": other.shapes} for other in member.nudged]
    return vars(member.network) | {"noise": member.noise, "nudged": nudged}


def _filter(fields: Fields, n_outputs: int) -> Filter:
    network = Network.from_fields(fields)
    noise = fields.array("noise", float, n_outputs)
    if not (noise > 0).all():
        raise ValueError("a member's noise is not above 0")
    network = replace(network, free=np.zeros_like(network.free))
    nudged = [
        replace(
            network,
            weights=own.array("weights", float, *network.weights.shape),
            shapes=own.array("shapes", float, len(network.shapes)),
        )
        for own in map(Fields, fields.list("nudged", dict) if "nudged" in fields.values else [])
    ]
    if not all(other.is_valid() for other in nudged):
        raise ValueError("a nudged network has a connection that none may have")
    return Filter(network, noise, nudged)
