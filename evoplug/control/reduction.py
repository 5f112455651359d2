"""The smallest linear system that responds as a given one does, by balanced truncation.

A committee's derivatives hold a copy of the plant's poles for each member, and a model on lags has
more states than poles. Neither is what a control engineer wants to see.
"""

import numpy as np
from scipy import linalg

from evoplug.control.steady import ON_THE_CIRCLE, poles_of
from evoplug.numerics.arrays import Floats

System = tuple[Floats, Floats, Floats]
"""A, B and C."""

_DOUBLINGS = 40
_ROWS_EXAMINED = 200  # Beyond as many as there are states, which no dead time can exceed.
_DISCOUNT = 1.05  # Lets poles that do not die out be compared over some twenty rows.


def reduced(A: Floats, B: Floats, C: Floats, tolerance: float) -> System:
    """Without what adds less than the share `tolerance` to the response. The gain is kept."""
    if not A.size or not B.size:
        return A, B, C
    A, (scales, _) = linalg.matrix_balance(A, permute=False, separate=True)
    B, C = B / scales[:, None], C * scales
    radius = float(np.abs(poles_of(A)).max())
    pulses = np.abs(_pulse_response(A / max(radius, 1.0), B, C))
    # So that no signal counts for more because of its unit.
    output_sizes = _or_one(pulses.max(axis=(0, 2)))
    input_sizes = _or_one((pulses / output_sizes[:, None]).max(axis=(0, 1)))
    pulses /= np.outer(output_sizes, input_sizes)
    delays = (pulses.max(axis=1).cumsum(axis=0) <= tolerance / 2).argmin(axis=0)
    whole = A, B / input_sizes, C / output_sizes[:, None]
    prompt = np.column_stack(
        [np.linalg.matrix_power(A, lag) @ b for lag, b in zip(delays, whole[1].T, strict=True)]
    )
    if radius < 1 - ON_THE_CIRCLE:
        A, B, C = _with_gain(_truncated(A, prompt, whole[2], tolerance), _gain(whole))
    else:
        fading, lasting = _split(A, prompt, whole[2])
        A, B, C = _truncated(*lasting, tolerance, _DISCOUNT * radius)
        a, b, c = _with_gain(_truncated(*fading, tolerance), _gain(fading))
        A, B, C = linalg.block_diag(A, a), np.vstack([B, b]), np.hstack([C, c])
    return _delayed(A, B * input_sizes, C * output_sizes[:, None], delays.tolist())


def _pulse_response(A: Floats, B: Floats, C: Floats) -> Floats:
    rows = []
    for _ in range(len(A) + _ROWS_EXAMINED):
        rows.append(C @ B)
        B = A @ B
    return np.array(rows)


def _or_one(sizes: Floats) -> Floats:
    return np.where(sizes > 0, sizes, 1.0)


def _gain(system: System) -> Floats:
    A, B, C = system
    return np.asarray(C @ np.linalg.solve(np.eye(len(A)) - A, B))


def _with_gain(system: System, gain: Floats) -> System:
    """By the least change to C, or with more inputs than states to B."""
    A, B, C = system
    lack = gain - _gain(system)
    if not A.size:
        return system
    if B.shape[1] <= len(C):
        return A, B, C + lack @ np.linalg.pinv(np.linalg.solve(np.eye(len(A)) - A, B), 1e-6)
    return A, B + np.linalg.pinv(np.linalg.solve(np.eye(len(A)) - A.T, C.T).T, 1e-6) @ lack, C


def _split(A: Floats, B: Floats, C: Floats) -> tuple[System, System]:
    """The part that dies out, and the rest, whose responses add up to the whole."""
    T, Q, size = linalg.schur(A, sort=lambda re, im: np.hypot(re, im) < 1 - ON_THE_CIRCLE)
    B, C = Q.T @ B, C @ Q
    first, rest = slice(size), slice(size, None)
    coupling = np.zeros((size, len(A) - size))
    if coupling.size:
        coupling = linalg.solve_sylvester(T[first, first], -T[rest, rest], -T[first, rest])
    fading = T[first, first], B[first] - coupling @ B[rest], C[:, first]
    return fading, (T[rest, rest], B[rest], C[:, first] @ coupling + C[:, rest])


def _truncated(A: Floats, B: Floats, C: Floats, tolerance: float, radius: float = 1.0) -> System:
    """Laub's square-root method, on the system slowed until its poles are within the circle."""
    if not A.size:
        return A, B, C
    reached = _gramian_root(A / radius, B)
    seen = _gramian_root(A.T / radius, C.T)
    left, sizes, right = np.linalg.svd(seen.T @ reached, full_matrices=False)
    kept = sizes > tolerance / 2 * sizes[0]
    into = (seen @ left[:, kept] / np.sqrt(sizes[kept])).T
    back = reached @ right[kept].T / np.sqrt(sizes[kept])
    return into @ A @ back, into @ B, C @ back


def _gramian_root(A: Floats, B: Floats) -> Floats:
    """By Smith's doubling, which keeps the small directions that the Gramian itself would lose."""
    for _ in range(_DOUBLINGS):
        later = A @ B
        if np.abs(later).max() <= 1e-17 * np.abs(B).max():
            break
        B = np.transpose(np.linalg.qr(np.hstack([B, later]).T, mode="r"))
        A = A @ A
    return B


def _delayed(A: Floats, B: Floats, C: Floats, delays: list[int]) -> System:
    """With a chain of states that holds each input back by its delay."""
    for column, delay in enumerate(delays):
        if delay:
            size = len(A)
            A = linalg.block_diag(A, np.eye(delay, k=-1))
            A[:size, -1] = B[:, column]
            B = np.pad(B, [(0, delay), (0, 0)])
            B[:, column] = np.arange(size + delay) == size
            C = np.pad(C, [(0, 0), (0, delay)])
    return A, B, C
