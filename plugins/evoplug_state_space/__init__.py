"""Hidden-state models: linear state-space models with nonlinear units.

Names load on first use, so that plugin discovery imports neither numba nor scikit-learn.
"""

from typing import TYPE_CHECKING

import evoplug as ep
from evoplug import lazy

if TYPE_CHECKING:
    from evoplug_state_space.estimator import StateSpace as StateSpace
    from evoplug_state_space.network import Network as Network
    from evoplug_state_space.search.data import Data as Data
    from evoplug_state_space.search.problem import SimulationProblem as SimulationProblem
    from evoplug_state_space.search.recipe import structure_search as structure_search

_MODULE_OF = {
    "Data": "search.data",
    "Network": "network",
    "SimulationProblem": "search.problem",
    "StateSpace": "estimator",
    "structure_search": "search.recipe",
}
__all__ = list(_MODULE_OF)
__getattr__ = lazy.attributes(__name__, _MODULE_OF)


@ep.hookimpl
def evoplug_operators() -> ep.Factories:
    on_states = f"{__name__}.search.state_operators"
    on_units = f"{__name__}.search.unit_operators"
    return {
        "state.add_layer": f"{on_units}:AddLayer",
        "state.add_states": f"{on_states}:AddStates",
        "state.add_unit": f"{on_units}:AddUnit",
        "state.change_unit": f"{on_units}:ChangeUnit",
        "state.connect": f"{on_states}:Connect",
        "state.disconnect": f"{on_states}:Disconnect",
        "state.integrate": f"{on_states}:Integrate",
        "state.refit": f"{on_states}:Refit",
        "state.remove_states": f"{on_states}:RemoveStates",
        "state.remove_unit": f"{on_units}:RemoveUnit",
        "state.restart": f"{on_states}:Restart",
        "state.shift_delay": f"{on_states}:ShiftDelay",
    }


@ep.hookimpl
def evoplug_dynamic_models() -> ep.Factories:
    return {"state-space": f"{__name__}.estimator:StateSpace"}


@ep.hookimpl
def evoplug_codecs() -> ep.Factories:
    return {"state.model": f"{__name__}.codec:StateSpaceCodec"}


@ep.hookimpl
def evoplug_refiners() -> ep.Factories:
    return {"state.fit": f"{__name__}.search.recipe:SimulationFit"}
