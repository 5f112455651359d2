"""What a model file holds of neural trees."""

from typing import Any, get_args

import numpy as np
from deap import tools

import evoplug as ep
from evoplug.categories import Encoding
from evoplug.numerics.scaling import Scaling
from evoplug.sampling import read_diagnostics
from evoplug.saving import Fields, estimator_fields
from evoplug_neural_tree.auto.search import MAX_MEMBERS
from evoplug_neural_tree.estimator import NeuralTreeRegressor
from evoplug_neural_tree.formula.codec import decode_front, encode_front
from evoplug_neural_tree.genome.space import MAX_DEPTH, MAX_NODES
from evoplug_neural_tree.genome.tree import NeuralTree
from evoplug_neural_tree.genome.units import Unit
from evoplug_neural_tree.kernels.labels import ACTIVATIONS, BIAS
from evoplug_neural_tree.kernels.warping import SOURCE, Warps
from evoplug_neural_tree.model.committee import Committee, Damping, Ensemble, FittedTree, FrontPoint
from evoplug_neural_tree.model.draws import Draws
from evoplug_neural_tree.model.floor import Floor
from evoplug_neural_tree.model.links import IDENTITY, Link, LogLink
from evoplug_neural_tree.model.noise import Noise
from evoplug_neural_tree.model.steps import Steps

_MOST_COLUMNS = 1_000_000


class TreeCodec:
    """The nodes' `labels`, `depths` and `weights`, in prefix order.

    `activations` names the plugin of each one that is not built in.
    """

    type = NeuralTree
    version = 1

    def encode(self, tree: NeuralTree) -> dict[str, Any]:
        used = {Unit.of_label(label).activation for label in set(tree.labels[tree.labels < BIAS])}
        offers = [offer for offer in ep.registry.offers() if offer.kind == "activation"]
        plugins = {o.name: o.plugin for o in offers if o.name in used - set(ACTIVATIONS)}
        arrays = {"labels": tree.labels, "depths": tree.depths, "weights": tree.weights}
        return arrays | {"activations": plugins}

    def decode(self, fields: Fields) -> NeuralTree:
        for name, plugin in fields.get("activations", dict).items():
            if name not in ep.registry.names("activation"):
                raise ep.PluginError(
                    f"A tree uses the activation {name!r:.80} of the plugin {plugin!r:.80}, which "
                    f"is not installed. Install it."
                )
            Unit("sum", name)
        labels = fields.array("labels", np.int32, None)
        depths = fields.array("depths", np.int32, len(labels))
        tree = NeuralTree(labels, depths, fields.array("weights", float, len(labels)))
        if len(tree) > MAX_NODES or tree.depth > MAX_DEPTH or labels.max() >= _MOST_COLUMNS:
            raise ValueError("a tree is larger than any that a fit makes")
        # Raises if the kernels would refuse it. Columns are renumbered to keep this small.
        NeuralTree(labels.clip(max=0), depths, tree.weights).predict([[0.0]])
        return tree


class RegressorCodec:
    """An estimator's fields, and these.

    - `input_scaling`, `target_scaling`: each with `centre`, `unit` and `middle`.
    - `target_names`, `has_target_axis`, `train_mse`, `wild_rows`, `evaluations`, `seed`, `logbook`.
    - `committees`: one for each target, or none for ``method="formula"``.
    - From version 2: `input_flags`, a row (input, value) for each flag; `predicts_by_formula`; and
      `formulas`, which is empty or has an entry for each target.
    - From version 3: `noise_shares`, and `encoding` or null. Trees and scalings are then in
      features.
    - From version 4: `scaled_errors`, rows x targets, from which alarms take their limits.

    A committee works in scaled units, ``middle + (value - centre) / unit``:

    - `members`: each one's `tree`, the positions of its `free` weights, and `root`, the upper
      triangle of their covariance's square root.
    - `front`, `best`: the trees to pick from, each as a member with its training `error`, and the
      position of the formula's.
    - `bags`: the seed of each member's rows.
    - `box`, `slopes`: the inputs' training range, and the slopes that are followed beyond it.
    - `warps`: a row (source, gain, shift, height, level) for each added column, ``level + height *
      asinh(shift + gain * source)``.
    - `noise`, `freedom`, `stretch`: the coefficients of the noise's log scale, its degrees of
      freedom, and a factor on it.
    - `relevance`, `optimism`: each input's share, and how much larger errors should be on new rows.
    - `posterior`: null, or each draw's noise in `deviations`, the probabilities `sizes` and
      `inclusion`, and `diagnostics`. From version 2, `is_normal`: whether intervals use
      `deviations`.
    - `location`, `knots`, from version 2: the noise's centre less the prediction, and two rows that
      pair a miss, in scales, with the t score that it counts as.
    - `link`, from version 2: null, or the trees give `output` in ``origin + exp(level + gain *
      output)``.
    - `floor`, from version 2: null, or the scaled `zero` of a target that is never negative, and
      the share `leak` that may lie below it.
    - `damping`, from version 2: whether the members' scatter beyond `box` is their ``"median"`` or,
      as in version 1, their ``"mean"`` deviation. ``"none"`` straightens nothing.
    - `steps`, from version 4: null, or decision trees that add to the prediction. They have
      `splits` (input or -1 for a leaf, left, right), `numbers` (threshold or value), `roots`, and
      `error_ratio`, a factor on the noise.

    An entry of `formulas` has a `front` of formulas, the position of the `best`, the user's `given`
    formulas, and the inputs' `relevance`. A formula has:

    - `nodes`, `values`, `is_exact`: each node's code and parent in prefix order, its coefficient or
      exponent, and whether that was rounded to a simple value.
    - `activations`: the plugins' functions that it uses.
    - `noise`, `floor`, `deviation`: the kind of noise (0 absolute, 1 mixed, 2 relative), its floor
      and its size.
    - `spare`, `root`: the degrees of freedom, and the square root of the constants' covariance.
    - `rmse`, `score`: on the training rows.
    - `outlier_share`, `outlier_deviation`: the share of the rows that were outliers, or 0, and the
      size of their misses.
    """

    type = NeuralTreeRegressor
    version = 4

    def encode(self, model: NeuralTreeRegressor) -> dict[str, Any]:
        return estimator_fields(model) | {
            "encoding": model.encoding_ and model.encoding_.stored(),
            "noise_shares": model.noise_shares_,
            "input_scaling": vars(model.x_scaling_),
            "target_scaling": vars(model.y_scaling_),
            "target_names": model.target_names_,
            "has_target_axis": bool(model.target_shape_),
            "committees": list(map(_committee_fields, model.committees_)),
            "formulas": list(map(encode_front, model.formulas_)),
            "predicts_by_formula": model.predicts_by_formula_,
            "scaled_errors": model.scaled_errors_,
            "train_mse": model.train_mse_,
            "wild_rows": model.wild_rows_.astype(np.int64),
            "input_flags": model.input_flags_,
            "evaluations": int(model.n_evaluations_),
            "seed": model.seed_,
            "logbook": model.logbook_,
        }

    def decode(self, fields: Fields) -> Any:
        has_encoding = fields.version > 2
        fields = _from_version_1(fields) if fields.version == 1 else fields
        model = fields.estimator(self.type)
        has_axis = fields.get("has_target_axis", bool)
        names = fields.list("target_names", str, length=None if has_axis else 1)
        model.target_names_ = names
        model.target_shape_ = (len(names),) if has_axis else ()
        model.scaled_errors_ = np.empty((0, len(names)))
        if "scaled_errors" in fields.values:
            model.scaled_errors_ = fields.array("scaled_errors", float, None, len(names))
        model.encoding_ = None
        model.noise_shares_ = np.ones(len(names))
        width = model.n_features_in_
        if has_encoding and (encoding := fields.get("encoding", dict, None)) is not None:
            model.encoding_ = Encoding.from_stored(encoding, model.n_features_in_)
            model.noise_shares_ = fields.array("noise_shares", float, len(names))
            width = len(model.encoding_.features)
        if model.noise_shares_.min(initial=1) <= 0:
            raise ValueError("a share of the noise is not positive")
        model.x_scaling_ = _scaling(Fields(fields.get("input_scaling", dict)), width)
        model.y_scaling_ = _scaling(Fields(fields.get("target_scaling", dict)), len(names))
        by_formula = model.predicts_by_formula_ = fields.get("predicts_by_formula", bool)
        formulas = fields.list("formulas", dict)
        stored = fields.list("committees", dict)
        needed, optional = (formulas, stored) if by_formula else (stored, formulas)
        if len(needed) != len(names) or len(optional) not in (0, len(names)):
            raise ValueError("the committees and formulas are not one for each target")
        model.formulas_ = [decode_front(Fields(part), width) for part in formulas]
        model.committees_ = [_committee(Fields(part), width) for part in stored]
        ensembles = [committee.ensemble for committee in model.committees_]
        sizes = {len(ensemble.fitted_trees) for ensemble in ensembles}
        if len(sizes) > 1 or len({ensemble.warps.table.tobytes() for ensemble in ensembles}) > 1:
            raise ValueError("the targets do not have committees of one size and one set of warps")
        model.train_mse_ = fields.get("train_mse", float)
        model.seed_ = fields.get("seed", int)
        model.n_evaluations_ = fields.get("evaluations", int)
        model.wild_rows_ = fields.array("wild_rows", np.int64, None)
        model.input_flags_ = fields.array("input_flags", float, None, 2)
        if not set(model.input_flags_[:, 0]) <= set(range(model.n_features_in_)):
            raise ValueError("a flag is of an input that does not exist")
        model.posteriors_ = []
        model.logbook_ = fields.get("logbook", tools.Logbook)
        return model


def _from_version_1(fields: Fields) -> Fields:
    """With the values for the later fields under which the model predicts as it did."""
    added = {"damping": "mean", "location": 0.0, "knots": np.empty((2, 0))}
    committees = []
    for committee in fields.list("committees", dict):
        posterior = Fields(committee).get("posterior", dict, None)
        posterior = posterior and posterior | {"is_normal": True}
        committees.append(committee | added | {"link": None, "floor": None, "posterior": posterior})
    later = {"input_flags": np.empty((0, 2)), "formulas": [], "predicts_by_formula": False}
    return Fields({**fields.values, "committees": committees, **later})


def _scaling(fields: Fields, width: int) -> Scaling:
    centre, unit = (fields.array(name, float, width) for name in ("centre", "unit"))
    return Scaling(centre, unit, fields.get("middle", float))


def _committee_fields(committee: Committee) -> dict[str, Any]:
    return {
        "members": list(map(_fitted_tree_fields, committee.ensemble.fitted_trees)),
        "bags": list(committee.bags),
        "box": committee.ensemble.box,
        "slopes": committee.ensemble.slopes,
        "warps": committee.ensemble.warps.table,
        "damping": committee.ensemble.damping,
        "link": vars(committee.link) or None,
        "floor": committee.floor and vars(committee.floor),
        "steps": committee.steps and vars(committee.steps),
        "location": committee.noise.location,
        "knots": committee.noise.knots,
        "noise": committee.noise.coefficients,
        "freedom": committee.noise.freedom,
        "stretch": committee.noise.stretch,
        "front": [
            _fitted_tree_fields(fitted_tree) | {"error": error}
            for fitted_tree, error in committee.front
        ],
        "best": committee.best,
        "relevance": committee.relevance,
        "optimism": committee.optimism,
        "posterior": _posterior_fields(committee) if isinstance(committee, Draws) else None,
    }


def _posterior_fields(draws: Draws) -> dict[str, Any]:
    names = "deviations", "sizes", "inclusion", "diagnostics", "is_normal"
    return {name: getattr(draws, name) for name in names}


def _noise(fields: Fields, n_inputs: int) -> Noise:
    coefficients = fields.array("noise", float, 3 + 2 * n_inputs)
    freedom, stretch, location = _numbers(fields, "freedom", "stretch", "location")
    knots = fields.array("knots", float, 2, None)
    if not (freedom > 1 and stretch > 0 and (np.diff(knots) > 0).all()):
        raise ValueError("a committee's noise is no distribution")
    return Noise(coefficients, freedom, stretch, location, knots)


def _link(fields: Fields) -> Link:
    if (stored := fields.get("link", dict, None)) is None:
        return IDENTITY
    link = LogLink(*_numbers(Fields(stored), "origin", "level", "gain"))
    if not link.gain > 0:
        raise ValueError("a link does not rise")
    return link


def _floor(fields: Fields) -> Floor | None:
    if (stored := fields.get("floor", dict, None)) is None:
        return None
    floor = Floor(*_numbers(Fields(stored), "zero", "leak"))
    if not 0 < floor.leak <= 1:
        raise ValueError("a floor's leak is no share")
    return floor


def _steps(fields: Fields, n_inputs: int) -> Steps | None:
    if fields.values.get("steps") is None:  # Files before version 4 have no such field.
        return None
    stored = Fields(fields.get("steps", dict))
    splits = np.array(stored.array("splits", np.int32, None, 3), order="C")
    numbers = np.array(stored.array("numbers", float, len(splits)))
    roots = np.array(stored.array("roots", np.int32, None))
    steps = Steps(splits, numbers, roots, stored.get("error_ratio", float))
    if not steps.is_sound(n_inputs):
        raise ValueError("a committee's steps are not decision trees over its inputs")
    return steps


def _numbers(fields: Fields, *names: str) -> list[float]:
    numbers = [fields.get(name, float) for name in names]
    if not np.isfinite(numbers).all():
        raise ValueError(f"one of {', '.join(names)} is not finite")
    return numbers


def _committee(fields: Fields, n_inputs: int) -> Committee:
    warps = Warps(np.array(fields.array("warps", float, None, 5), order="C"))
    if not set(warps.table[:, SOURCE]) <= set(range(n_inputs)):
        raise ValueError("a warp is of an input that does not exist")
    width = n_inputs + len(warps.table)
    fitted_trees = [_fitted_tree(Fields(member), width) for member in fields.list("members", dict)]
    points = list(map(Fields, fields.list("front", dict)))
    front = [FrontPoint(_fitted_tree(point, width), point.get("error", float)) for point in points]
    best = fields.get("best", int)
    bags = fields.list("bags", int)
    if not (0 < len(fitted_trees) <= MAX_MEMBERS and 0 <= best < len(front)):
        raise ValueError("a committee has no member or no best tree")
    if (damping := fields.get("damping", str)) not in get_args(Damping):
        raise ValueError("a committee's damping is not known")
    if len(bags) not in (0, len(fitted_trees)):
        raise ValueError("a committee does not have a bag for each member")
    box = fields.array("box", float, 2, n_inputs)
    slopes = fields.array("slopes", float, n_inputs)
    relevance = fields.array("relevance", float, n_inputs)
    optimism = fields.get("optimism", float)
    ensemble = Ensemble(fitted_trees, np.array(box, order="C"), slopes, warps, damping)
    parts = ensemble, _noise(fields, n_inputs), front, best, bags, relevance, optimism
    if fields.get("posterior", dict, None) is None:
        steps = _steps(fields, n_inputs)
        return Committee(*parts, link=_link(fields), floor=_floor(fields), steps=steps)
    posterior = Fields(fields.get("posterior", dict))
    deviations = posterior.array("deviations", float, len(fitted_trees))
    sizes = {int(size): float(share) for size, share in posterior.get("sizes", dict).items()}
    diagnostics = read_diagnostics(posterior.get("diagnostics", dict))
    if not (sizes and deviations.min() > 0):
        raise ValueError("a posterior has no sizes or no noise")
    inclusion = posterior.array("inclusion", float, n_inputs)
    sampled = deviations, sizes, inclusion, diagnostics, posterior.get("is_normal", bool)
    return Draws(*parts, *sampled, link=_link(fields), floor=_floor(fields))


def _fitted_tree_fields(fitted_tree: FittedTree) -> dict[str, Any]:
    return {
        "tree": fitted_tree.tree,
        "free": fitted_tree.free,
        "root": fitted_tree.root[np.triu_indices_from(fitted_tree.root)],
    }


def _fitted_tree(fields: Fields, n_inputs: int) -> FittedTree:
    tree = fields.get("tree", NeuralTree)
    free = np.array(fields.array("free", np.int32, None))
    is_sound = len(np.unique(free)) == len(free) and ((free > 0) & (free < len(tree))).all()
    if not is_sound or tree.labels.max() >= n_inputs:
        raise ValueError("a tree names a weight or an input that does not exist")
    entries = fields.array("root", float, len(free) * (len(free) + 1) // 2)
    root = np.zeros((len(free),) * 2)
    root[np.triu_indices_from(root)] = entries
    return FittedTree(tree, free, root)
