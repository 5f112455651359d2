"""The methods through which a model offers what the core does with its equations."""

from typing import TYPE_CHECKING, Any

from evoplug.control.watching import alarms
from evoplug.numerics.arrays import Bools

if TYPE_CHECKING:
    from scipy.signal import StateSpace

    from evoplug.control.stepper import Stepper


class Exportable:
    """For a regressor or a dynamic model that has equations."""

    def export(self, to: str, name: str = "model") -> str:
        """The whole model as one file's text: C99 if `to` is "c", or a NumPy module if "python"."""
        from evoplug.export import source_code

        return source_code(self, to, name)

    def to_casadi(self) -> Any:
        """A `casadi.Function`: ``y = f(x)``, or if dynamic ``next_state, y = f(state, u)``."""
        from evoplug.export import to_casadi

        return to_casadi(self)


class RegressorTools(Exportable):
    """Gives a regressor `export`, `to_casadi` and `alarms`."""

    def alarms(self, X: Any, y: Any, rate: float = 0.01, healthy: Any = None) -> Any:
        """Which of the measured `y` are improbable. See `evoplug.control.alarms`."""
        return alarms(self, X, y, rate=rate, healthy=healthy)


class DensityTools:
    """Gives a density `alarms`.

    Examples
    --------
    >>> from sklearn.neighbors import KernelDensity
    >>> class Watched(DensityTools, KernelDensity):
    ...     pass
    >>> rows = np.random.default_rng(0).normal(size=(200, 1))
    >>> Watched().fit(rows).alarms([[0.0], [9.0]], healthy=(rows,))
    array([False,  True])
    """

    def alarms(self, X: Any, rate: float = 0.01, healthy: Any = None) -> Bools:
        """Which rows are outliers. See `evoplug.control.alarms`."""
        flags: Bools = alarms(self, X, rate=rate, healthy=healthy)
        return flags


class DynamicTools(Exportable):
    """Gives a dynamic model those, and `stepper`, `steady_state` and `linearize`."""

    def stepper(self, y_start: Any, u_start: Any = None) -> "Stepper":
        """A `evoplug.control.Stepper`, which takes one sample at a time after these rows."""
        from evoplug.control.stepper import Stepper

        return Stepper(self, y_start, u_start)

    def steady_state(self, u0: Any = None, y0: Any = None) -> Any:
        """The outputs at rest for the inputs `u0`. See `evoplug.control.steady_state`."""
        from evoplug.control.linear import steady_state

        return steady_state(self, u0, y0)

    def linearize(self, u0: Any = None, y0: Any = None, tolerance: float = 1e-9) -> "StateSpace":
        """A discrete SciPy system at the steady state for `u0`. See `evoplug.control.linearize`."""
        from evoplug.control.linear import linearize

        return linearize(self, u0, y0, tolerance)

    def alarms(self, y: Any, u: Any = None, rate: float = 0.01, healthy: Any = None) -> Any:
        """Which of the measured `y` are improbable. See `evoplug.control.alarms`."""
        return alarms(self, y, u, rate=rate, healthy=healthy)
