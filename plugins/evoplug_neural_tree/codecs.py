"""What a model file holds of neural trees. docs/file-formats.md lists the fields."""

from typing import Any

import numpy as np
from deap import tools

import evoplug as ep
from evoplug.numerics.scaling import Scaling
from evoplug.sampling import read_diagnostics
from evoplug.saving import Fields, estimator_fields
from evoplug_neural_tree.auto.search import MAX_MEMBERS
from evoplug_neural_tree.estimator import NeuralTreeRegressor
from evoplug_neural_tree.genome.space import MAX_DEPTH, MAX_NODES
from evoplug_neural_tree.genome.tree import NeuralTree
from evoplug_neural_tree.genome.units import Unit
from evoplug_neural_tree.kernels.labels import ACTIVATIONS, BIAS
from evoplug_neural_tree.kernels.warping import SOURCE, Warps
from evoplug_neural_tree.model.committee import Committee, Ensemble, FittedTree, FrontPoint
from evoplug_neural_tree.model.draws import Draws
from evoplug_neural_tree.model.noise import Noise

_MOST_COLUMNS = 1_000_000


class TreeCodec:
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
    type = NeuralTreeRegressor
    version = 1

    def encode(self, model: NeuralTreeRegressor) -> dict[str, Any]:
        return estimator_fields(model) | {
            "input_scaling": vars(model.x_scaling_),
            "target_scaling": vars(model.y_scaling_),
            "target_names": model.target_names_,
            "has_target_axis": bool(model.target_shape_),
            "committees": list(map(_committee_fields, model.committees_)),
            "train_mse": model.train_mse_,
            "wild_rows": model.wild_rows_.astype(np.int64),
            "evaluations": int(model.n_evaluations_),
            "seed": model.seed_,
            "logbook": model.logbook_,
        }

    def decode(self, fields: Fields) -> Any:
        model = fields.estimator(self.type)
        has_axis = fields.get("has_target_axis", bool)
        names = fields.list("target_names", str, length=None if has_axis else 1)
        model.target_names_ = names
        model.target_shape_ = (len(names),) if has_axis else ()
        model.x_scaling_ = _scaling(Fields(fields.get("input_scaling", dict)), model.n_features_in_)
        model.y_scaling_ = _scaling(Fields(fields.get("target_scaling", dict)), len(names))
        stored = fields.list("committees", dict, length=len(names))
        model.committees_ = [_committee(Fields(each), model.n_features_in_) for each in stored]
        ensembles = [committee.ensemble for committee in model.committees_]
        if (
            len(
                {
                    (len(ensemble.fitted_trees), ensemble.warps.table.tobytes())
                    for ensemble in ensembles
                }
            )
            != 1
        ):
            raise ValueError("the targets do not have committees of one size and one set of warps")
        model.train_mse_ = fields.get("train_mse", float)
        model.seed_ = fields.get("seed", int)
        model.n_evaluations_ = fields.get("evaluations", int)
        model.wild_rows_ = fields.array("wild_rows", np.int64, None)
        model.posteriors_ = []
        model.logbook_ = fields.get("logbook", tools.Logbook)
        return model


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
    return {
        name: getattr(draws, name) for name in ("deviations", "sizes", "inclusion", "diagnostics")
    }


def _committee(fields: Fields, n_inputs: int) -> Committee:
    warps = Warps(np.array(fields.array("warps", float, None, 5), order="C"))
    if not set(warps.table[:, SOURCE]) <= set(range(n_inputs)):
        raise ValueError("a warp is of an input that does not exist")
    width = n_inputs + len(warps.table)
    fitted_trees = [_fitted_tree(Fields(each), width) for each in fields.list("members", dict)]
    points = list(map(Fields, fields.list("front", dict)))
    front = [FrontPoint(_fitted_tree(each, width), each.get("error", float)) for each in points]
    best = fields.get("best", int)
    bags = fields.list("bags", int)
    freedom = fields.get("freedom", float)
    stretch = fields.get("stretch", float)
    noise = Noise(fields.array("noise", float, 3 + 2 * n_inputs), freedom, stretch)
    if not (
        0 < len(fitted_trees) <= MAX_MEMBERS
        and 0 <= best < len(front)
        and freedom > 1
        and stretch > 0
    ):
        raise ValueError("a committee has no member, no best tree or no noise")
    if len(bags) not in (0, len(fitted_trees)):
        raise ValueError("a committee does not have a bag for each member")
    box = fields.array("box", float, 2, n_inputs)
    slopes = fields.array("slopes", float, n_inputs)
    relevance = fields.array("relevance", float, n_inputs)
    optimism = fields.get("optimism", float)
    ensemble = Ensemble(fitted_trees, np.array(box, order="C"), slopes, warps)
    parts = ensemble, noise, front, best, bags, relevance, optimism
    if fields.get("posterior", dict, None) is None:
        return Committee(*parts)
    posterior = Fields(fields.get("posterior", dict))
    deviations = posterior.array("deviations", float, len(fitted_trees))
    sizes = {int(size): float(share) for size, share in posterior.get("sizes", dict).items()}
    diagnostics = read_diagnostics(posterior.get("diagnostics", dict))
    if not (sizes and deviations.min() > 0):
        raise ValueError("a posterior has no sizes or no noise")
    return Draws(
        *parts, deviations, sizes, posterior.array("inclusion", float, n_inputs), diagnostics
    )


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
