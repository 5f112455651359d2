"""What a model file holds of an `Identifier`."""

from typing import Any

from evoplug.identification.model import COLUMNS, Identifier, table_of
from evoplug.models import DynamicModel, supports
from evoplug.saving import Fields

_TYPES = (float, float, int, str)


class IdentifierCodec:
    """Any `BaseDynamicModel`'s fields, the rows of `candidates`, and the `models` by kind."""

    type = Identifier
    version = 2

    def encode(self, model: Identifier) -> dict[str, Any]:
        shared = model.shared_fields()
        candidates = model.candidates_.reset_index().to_dict("records")
        return shared | {"candidates": candidates, "models": dict(model.models_)}

    def decode(self, fields: Fields) -> Identifier:
        model = Identifier.restored(fields)
        rows = {
            row.get("kind", str): list(map(row.get, COLUMNS, _TYPES))
            for row in map(Fields, fields.list("candidates", dict))
        }
        model.candidates_ = table_of(rows)
        model.models_ = fields.get("models", dict)
        if not model.models_ or not all(0 < weight <= 1 for weight in model.weights_.values()):
            raise ValueError("it needs a model, and a weight for each")
        for member in model.models_.values():
            names = model.output_names_, model.input_names_
            if (
                not supports(member, DynamicModel)
                or (member.output_names_, member.input_names_) != names
            ):
                raise ValueError("a member is not a dynamic model of the same signals")
        return model
