"""What a model file holds of a mixture."""

from typing import Any

import numpy as np
from deap import tools

from evoplug.categories import Encoding
from evoplug.sampling import read_diagnostics
from evoplug.saving import Fields, estimator_fields
from evoplug_mixture.density import MixtureDensity
from evoplug_mixture.genome.mixture import Mixture
from evoplug_mixture.model.extrapolation import Extrapolation
from evoplug_mixture.model.fitting import Member
from evoplug_mixture.model.smoothing import Smoothing
from evoplug_mixture.regressor import MixtureRegressor

_SMOOTHINGS = ("pooling", "blur", "straightening", "widening", "ridge")


class MixtureCodec:
    """`weights` (m), `means` (m, d), and `covariances` (m, d) or (m, d, d)."""

    type = Mixture
    version = 1

    def encode(self, mixture: Mixture) -> dict[str, Any]:
        return dict(zip(("weights", "means", "covariances"), mixture.arrays, strict=True))

    def decode(self, fields: Fields) -> Mixture:
        means = fields.array("means", float, None, None)
        m, d = means.shape
        shape = (m, d) if fields.get("covariances", np.ndarray).ndim == 2 else (m, d, d)
        covariances = fields.array("covariances", float, *shape)
        mixture = Mixture(fields.array("weights", float, m), means, covariances)
        if not mixture.is_diagonal:
            np.linalg.cholesky(covariances)  # Raises unless they are positive definite.
        return mixture


class DensityCodec:
    """An estimator's fields, and these.

    - `mixture`, in the data's units; `seed`; `blocked`.
    - `logbook`: null after cross-validation, and in a posterior fit by the first release.
    - `members`: null, or each one's `n_components`, `covariance`, `pooling`, `blur`,
      `straightening`, `widening` and `ridge`.
    - `posterior`, from version 2: null, or `modal_mixture`, the `fewest` components, each size's
      `probabilities`, and `diagnostics`.
    - `column_flags`, from version 3: a row (column, value) for each flag.
    """

    type = MixtureDensity
    version = 3

    def encode(self, model: MixtureDensity) -> dict[str, Any]:
        return _shared_fields(model)

    def decode(self, fields: Fields) -> Any:
        return _estimator(self.type, fields, n_targets=0, has_flags=fields.version > 2)


class RegressorCodec:
    """A density's fields, with the targets counted after the inputs, and these.

    - `target_names`, `has_target_axis`, `constant_inputs`.
    - `extrapolation`, from version 3: null, or `edge`, `leverage`, and for each target `drift`,
      `least` and `bounded`.
    - `column_flags`, only from version 4.
    - `encoding` or null, from version 5. The mixture and `constant_inputs` are then in features.
    - `scaled_errors`, from version 6: rows x targets, from which alarms take their limits.
    """

    type = MixtureRegressor
    version = 6

    def encode(self, model: MixtureRegressor) -> dict[str, Any]:
        return _shared_fields(model) | {
            "encoding": model.encoding_ and model.encoding_.stored(),
            "target_names": model.target_names_,
            "has_target_axis": bool(model.target_shape_),
            "constant_inputs": model.constant_inputs_,
            "scaled_errors": model.scaled_errors_,
            "extrapolation": model.extrapolation_ and model.extrapolation_._asdict(),
        }

    def decode(self, fields: Fields) -> Any:
        has_axis = fields.get("has_target_axis", bool)
        names = fields.list("target_names", str, length=None if has_axis else 1)
        if not names:
            raise ValueError("the regressor has no target")
        model = _estimator(self.type, fields, len(names), has_flags=fields.version > 3)
        model.target_names_ = names
        model.target_shape_ = (len(names),) if has_axis else ()
        width = model.mixture_.n_dimensions - len(names)
        model.constant_inputs_ = fields.array("constant_inputs", bool, width)
        saved = fields.get("extrapolation", dict, None) if fields.version > 2 else None
        model.extrapolation_ = None if saved is None else _extrapolation(Fields(saved), len(names))
        model.scaled_errors_ = np.empty((0, len(names)))
        if fields.version > 5:
            model.scaled_errors_ = fields.array("scaled_errors", float, None, len(names))
        return model


def _shared_fields(model: Any) -> dict[str, Any]:
    return estimator_fields(model) | {
        "mixture": model.mixture_,
        "column_flags": model.column_flags_,
        "seed": model.seed_,
        "blocked": bool(model.blocked_),
        "members": model.members_ and list(map(_member_fields, model.members_)),
        "logbook": model.logbook_,
        "posterior": model.diagnostics_ and _posterior_fields(model),
    }


def _estimator(kind: type, fields: Fields, n_targets: int, has_flags: bool) -> Any:
    model = fields.estimator(kind)
    width = model.n_features_in_
    if n_targets and fields.version > 4 and (stored := fields.get("encoding", dict, None)):
        model.encoding_ = Encoding.from_stored(stored, model.n_features_in_)
        width = len(model.encoding_.features)
    model.mixture_ = fields.get("mixture", Mixture)
    model.modal_mixture_ = model.component_posterior_ = model.diagnostics_ = model.posterior_ = None
    if fields.version > 1 and (posterior := fields.get("posterior", dict, None)) is not None:
        _read_posterior(model, Fields(posterior))
    for mixture in filter(None, (model.mixture_, model.modal_mixture_)):
        if mixture.n_dimensions != width + n_targets:
            raise ValueError("the mixture does not have one dimension for each column")
        mixture.log_density(mixture.means[:1])  # Raises if the kernel would refuse it.
    model.n_components_ = len(model.modal_mixture_ or model.mixture_)
    flags = fields.array("column_flags", float, None, 2) if has_flags else np.empty((0, 2))
    if not set(flags[:, 0]) <= set(range(model.n_features_in_ + n_targets)):
        raise ValueError("a flag is of a column that does not exist")
    model.column_flags_ = flags
    model.seed_ = fields.get("seed", int)
    model.blocked_ = fields.get("blocked", bool)
    model.members_ = fields.get("members", list, None) and [
        _member(Fields(member)) for member in fields.list("members", dict)
    ]
    model.logbook_ = fields.get("logbook", tools.Logbook, None)
    return model


def _extrapolation(fields: Fields, n_targets: int) -> Extrapolation:
    read = Extrapolation(
        edge=fields.get("edge", float),
        leverage=fields.get("leverage", float),
        drift=fields.array("drift", float, n_targets),
        least=fields.array("least", float, n_targets),
        bounded=fields.array("bounded", bool, n_targets),
    )
    if not all(0 <= number < np.inf for number in (read.edge, read.leverage, *read.drift)):
        raise ValueError("the extrapolation has a number that is negative or not finite")
    return read


def _posterior_fields(model: Any) -> dict[str, Any]:
    return {
        "modal_mixture": model.modal_mixture_,
        "fewest": min(model.component_posterior_),
        "probabilities": np.array(list(model.component_posterior_.values())),
        "diagnostics": model.diagnostics_,
    }


def _read_posterior(model: Any, fields: Fields) -> None:
    chances = fields.array("probabilities", float, None)
    if not (chances.min() >= 0 and abs(chances.sum() - 1) < 1e-9):
        raise ValueError("the sizes' probabilities are not a distribution")
    model.component_posterior_ = dict(enumerate(chances.tolist(), fields.get("fewest", int)))
    model.modal_mixture_ = fields.get("modal_mixture", Mixture)
    model.diagnostics_ = read_diagnostics(fields.get("diagnostics", dict))


def _member_fields(member: Member) -> dict[str, Any]:
    smoothing = {name: float(getattr(member.smoothing, name)) for name in _SMOOTHINGS}
    return {"n_components": int(member.n_components), "covariance": member.covariance, **smoothing}


def _member(fields: Fields) -> Member:
    smoothing = Smoothing(**{name: fields.get(name, float) for name in _SMOOTHINGS})
    return Member(fields.get("n_components", int), fields.get("covariance", str), smoothing)
