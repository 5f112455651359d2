"""Suggests how long each input takes to reach the outputs."""

import math

import numpy as np
from scipy import fft

from evoplug.numerics.arrays import Floats, Ints
from evoplug.series.lags import MAX_LAG

_WHITENING_LAGS = 6
_SHARE_OF_THE_RECORD = 4  # The longest dead time is one over this.
_NEARLY_THE_PEAK = 0.9  # A periodic input repeats its peak, and the first is the likeliest.
_MARGIN = 1.0  # Standard errors beyond the largest correlation that chance is expected to give.


def dead_times(values: Floats, ages: Ints, n_outputs: int) -> list[list[int]]:
    """For each input, the lags at which it best explains what the outputs' own past does not.

    `values` and `ages` are as in a `Record`. An input's square counts too, for a plant
    that ignores its sign. Only lags that are beyond chance are given, so there may be none.
    """
    reach = min(int(ages.max(initial=0)) // _SHARE_OF_THE_RECORD, MAX_LAG // 2)
    if reach <= _WHITENING_LAGS or values.shape[1] == n_outputs:
        return [[] for _ in range(n_outputs, values.shape[1])]
    outputs, inputs = np.hsplit(np.column_stack(list(map(_filled, values.T))), [n_outputs])
    size = fft.next_fast_len(len(values) + reach, real=True)
    surprises = [fft.rfft(_innovations(output), size) for output in outputs.T]
    chance = (math.sqrt(2 * math.log(reach * n_outputs)) + _MARGIN) / math.sqrt(len(values))
    suggestions = []
    for signal in inputs.T:
        lags = set()
        for cause in (_innovations(signal), _innovations(signal**2), _unit(signal)):
            spectra = np.multiply(surprises, fft.rfft(cause, size).conj())
            strength = np.abs(fft.irfft(spectra, size)[:, : reach + 1]).max(axis=0)
            if strength.max() > chance:
                lags.add(int(np.argmax(strength >= _NEARLY_THE_PEAK * strength.max())))
        suggestions.append(sorted(lags))
    return suggestions


def _filled(signal: Floats) -> Floats:
    """Centred, and with straight lines across its gaps, since steps there would be surprises."""
    known = np.flatnonzero(~np.isnan(signal))
    if not len(known):
        return np.zeros(len(signal))
    return _unit(np.interp(np.arange(len(signal)), known, signal[known]))


def _innovations(signal: Floats) -> Floats:
    """What a signal's own past does not predict."""
    windows = np.lib.stride_tricks.sliding_window_view(signal - signal.mean(), _WHITENING_LAGS + 1)
    products = np.einsum("ij,ik->jk", windows, windows)
    weights = np.linalg.lstsq(products[:-1, :-1], products[:-1, -1], rcond=1e-12)[0]
    return _unit(np.append(np.zeros(_WHITENING_LAGS), windows @ np.append(-weights, 1)))


def _unit(signal: Floats) -> Floats:
    centred = signal - signal.mean()
    return np.asarray(centred / (np.linalg.norm(centred) or 1.0))
