"""What a model file holds of neural trees. docs/file-formats.md lists the fields."""

from typing import Any

import numpy as np
from deap import tools

import evoplug as ep
from evoplug.sampling import read_diagnostics
from evoplug.saving import Fields, estimator_fields
from evoplug_neural_tree.committee import Committee, FrontPoint, Panel, Voter
from evoplug_neural_tree.estimator import MAX_MEMBERS, NeuralTreeRegressor
from evoplug_neural_tree.noise import Noise
from evoplug_neural_tree.sampler.draws import Draws
from evoplug_neural_tree.scaling import Scaling
from evoplug_neural_tree.space import MAX_DEPTH, MAX_NODES
from evoplug_neural_tree.tree import NeuralTree
from evoplug_neural_tree.units import ACTIVATIONS, BIAS, Unit
from evoplug_neural_tree.warping import SOURCE, Warps

_MOST_COLUMNS = 1_000_000


class TreeCodec:
    type, version = NeuralTree, 1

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
    type, version = NeuralTreeRegressor, 1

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
        model, has_axis = fields.estimator(self.type), fields.get("has_target_axis", bool)
        names = fields.list("target_names", str, length=None if has_axis else 1)
        model.target_names_, model.target_shape_ = names, (len(names),) if has_axis else ()
        model.x_scaling_ = _scaling(Fields(fields.get("input_scaling", dict)), model.n_features_in_)
        model.y_scaling_ = _scaling(Fields(fields.get("target_scaling", dict)), len(names))
        stored = fields.list("committees", dict, length=len(names))
        model.committees_ = [_committee(Fields(each), model.n_features_in_) for each in stored]
        panels = [committee.panel for committee in model.committees_]
        if len({(len(panel.voters), panel.warps.table.tobytes()) for panel in panels}) != 1:
            raise ValueError("the targets do not have committees of one size and one set of warps")
        model.train_mse_, model.seed_ = fields.get("train_mse", float), fields.get("seed", int)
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
        "members": list(map(_voter_fields, committee.panel.voters)),
        "bags": list(committee.bags),
        "box": committee.panel.box,
        "slopes": committee.panel.slopes,
        "warps": committee.panel.warps.table,
        "noise": committee.noise.coefficients,
        "freedom": committee.noise.freedom,
        "stretch": committee.noise.stretch,
        "front": [_voter_fields(voter) | {"error": error} for voter, error in committee.front],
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
    voters = [_voter(Fields(each), width) for each in fields.list("members", dict)]
    points = list(map(Fields, fields.list("front", dict)))
    front = [FrontPoint(_voter(each, width), each.get("error", float)) for each in points]
    best, bags = fields.get("best", int), fields.list("bags", int)
    freedom, stretch = fields.get("freedom", float), fields.get("stretch", float)
    noise = Noise(fields.array("noise", float, 3 + 2 * n_inputs), freedom, stretch)
    if not (
        0 < len(voters) <= MAX_MEMBERS and 0 <= best < len(front) and freedom > 1 and stretch > 0
    ):
        raise ValueError("a committee has no member, no best tree or no noise")
    if len(bags) not in (0, len(voters)):
        raise ValueError("a committee does not have a bag for each member")
    box, slopes = fields.array("box", float, 2, n_inputs), fields.array("slopes", float, n_inputs)
    relevance, optimism = fields.array("relevance", float, n_inputs), fields.get("optimism", float)
    panel = Panel(voters, np.array(box, order="C"), slopes, warps)
    parts = panel, noise, front, best, bags, relevance, optimism
    if fields.get("posterior", dict, None) is None:
        return Committee(*parts)
    posterior = Fields(fields.get("posterior", dict))
    deviations = posterior.array("deviations", float, len(voters))
    sizes = {int(size): float(share) for size, share in posterior.get("sizes", dict).items()}
    diagnostics = read_diagnostics(posterior.get("diagnostics", dict))
    if not (sizes and deviations.min() > 0):
        raise ValueError("a posterior has no sizes or no noise")
    return Draws(
        *parts, deviations, sizes, posterior.array("inclusion", float, n_inputs), diagnostics
    )


def _voter_fields(voter: Voter) -> dict[str, Any]:
    return {
        "tree": voter.tree,
        "free": voter.free,
        "root": voter.root[np.triu_indices_from(voter.root)],
    }


def _voter(fields: Fields, n_inputs: int) -> Voter:
    tree, free = fields.get("tree", NeuralTree), np.array(fields.array("free", np.int32, None))
    is_sound = len(np.unique(free)) == len(free) and ((free > 0) & (free < len(tree))).all()
    if not is_sound or tree.labels.max() >= n_inputs:
        raise ValueError("a tree names a weight or an input that does not exist")
    entries = fields.array("root", float, len(free) * (len(free) + 1) // 2)
    root = np.zeros((len(free),) * 2)
    root[np.triu_indices_from(root)] = entries
    return Voter(tree, free, root)
