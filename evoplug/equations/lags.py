"""States that remember a signal's last values."""

from evoplug.equations.expressions import Expression, Value, symbol


class Past:
    """A state for each of the last `length` values of the signal `name`. ``[1]`` is the latest.

    ``past[0]`` is the value in the present row, if that is given as `now`.

    Examples
    --------
    >>> Past("flow", 3)[2]
    <Expression symbol flow[t-2]>
    """

    def __init__(self, name: str, length: int, now: Expression | None = None) -> None:
        self._now = now
        self._states = [symbol(f"{name}[t-{lag}]") for lag in range(1, length + 1)]

    def __getitem__(self, lag: int) -> Expression:
        if lag:
            return self._states[lag - 1]
        if self._now is None:
            raise IndexError("The present value was not given.")
        return self._now

    def updates(self, now: "Value | None" = None) -> dict[Expression, Value]:
        """For `Equations`: each state takes the next one's value, and the latest takes `now`."""
        values = [self[0] if now is None else now, *self._states]
        return dict(zip(self._states, values, strict=False))
