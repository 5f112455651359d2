"""Scaled training signals, and the stretches of them that a fit simulates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.signal import fftconvolve

from evoplug.numerics.arrays import Floats, Ints
from evoplug.series.pace import is_too_slow
from evoplug_state_space.kernels.simulation import CARRY_ON, Rows
from evoplug_state_space.network import delayed

_FOLDS = 8
_MOST_SLOTS = 24  # Each adds a first state to the parameters. Any more stretches share the last.
_STARTING_ROWS = 40  # These set a stretch's first state, so they are never held out.
_WINDOWS = 4
_LONGER_IF_SLOW = 3
_LIVELY = 0.5  # Of the greatest variance among the pieces that compete.
_REPEATED = 0.5  # The correlation of two pieces that share half their rows.


@dataclass(frozen=True, eq=False)
class Data:
    """Scaled `outputs` and `inputs` as rows x signals, with NaN for a missing output.

    None of the `stretches` of rows has a break or a missing input.

    Examples
    --------
    >>> Data(np.zeros((50, 1)), np.ones((50, 1)), [slice(0, 20), slice(25, 50)]).n_rows
    45
    """

    outputs: Floats
    inputs: Floats
    stretches: Sequence[slice]

    @property
    def n_rows(self) -> int:
        return sum(map(_length, self.stretches))

    @property
    def ages(self) -> Ints:
        """How many rows of its stretch come before each row; -1 for a row that is in none."""
        ages = np.full(len(self.outputs), -1, np.int32)
        for stretch in self.stretches:
            ages[stretch] = np.arange(_length(stretch))
        return ages

    def coarser(self, stride: int, delays: Ints) -> "Data":
        """The mean of every `stride` rows, with the inputs delayed. Odd rows are left out."""
        stretches = [s for s in self.stretches if _length(s) >= stride]
        counts = [_length(stretch) // stride for stretch in stretches]
        rows = [s.start + np.arange(n * stride) for s, n in zip(stretches, counts, strict=True)]
        groups = np.concatenate([np.empty(0, int), *rows]).reshape(-1, stride)
        outputs = np.ma.masked_invalid(self.outputs[groups]).mean(axis=1).filled(np.nan)
        inputs = delayed(self.inputs, delays, self.ages.clip(0))[groups].mean(axis=1)
        edges = np.cumsum([0, *counts]).tolist()
        return Data(outputs, inputs, [slice(*pair) for pair in pairwise(edges)])

    def search_windows(self, most_rows: int, lead: int) -> Iterator["Windows"]:
        """As `windows`, unless an output is too slow for short pieces, and then one long piece."""
        is_slow = is_too_slow(self.outputs, most_rows / self.n_rows)
        if not is_slow:
            yield self.windows(most_rows, lead)
        if is_slow or self.n_rows > most_rows:
            yield self.windows(_LONGER_IF_SLOW * most_rows, lead, n_pieces=1)

    def windows(self, most_rows: int, lead: int = 0, n_pieces: int = _WINDOWS) -> "Windows":
        """Up to so many rows, leaving `lead` rows of each stretch for its delayed inputs."""
        spans = [slice(s.start + min(lead, _length(s) // 2), s.stop) for s in self.stretches]
        if sum(map(_length, spans)) > most_rows:
            spans = self._liveliest(spans, most_rows, most_rows // n_pieces)
        return Windows(self, spans)

    def _liveliest(self, spans: list[slice], most_rows: int, size: int) -> list[slice]:
        """From each part of the record, the piece in which the signals vary most.

        A periodic test would give the same piece each time, so one with new inputs is preferred.
        """
        pieces = [
            slice(first, min(first + size, span.stop))
            for span in spans
            for first in range(span.start, span.stop, size)
        ]
        count = max(most_rows * len(pieces) // sum(map(_length, pieces)), 1)
        signals = np.nan_to_num(np.hstack([self.outputs, self.inputs]))
        activity = np.array([signals[piece].var(axis=0).sum() * _length(piece) for piece in pieces])
        chosen: list[slice] = []
        for part in np.array_split(np.arange(len(pieces)), count):
            ranked = part[np.argsort(-activity[part], kind="stable")]
            lively = ranked[activity[ranked] >= _LIVELY * activity[ranked[0]]]
            new = (k for k in lively if not self._repeats(pieces[k], chosen[-_WINDOWS:]))
            chosen.append(pieces[next(new, ranked[0])])
        return chosen

    def _repeats(self, piece: slice, others: Sequence[slice]) -> bool:
        """Whether, at some shift, its inputs change much as they do in another piece."""
        own = np.diff(self.inputs[piece], axis=0)
        for other in (np.diff(self.inputs[span], axis=0) for span in others):
            if size := np.linalg.norm(own) * np.linalg.norm(other):
                products = fftconvolve(own, other[::-1], axes=0).sum(axis=1)
                if products.max() > _REPEATED * size:
                    return True
        return False


class Windows:
    """Some spans of the data, end to end. Each is simulated from a first state of its own."""

    def __init__(self, data: Data, spans: Sequence[slice]) -> None:
        self.data = data
        self.spans = spans
        self.positions = np.concatenate([np.arange(span.start, span.stop) for span in spans])
        self.targets = np.ascontiguousarray(data.outputs[self.positions])
        lengths = np.array(list(map(_length, spans)))
        ranks = np.argsort(np.argsort(-lengths, kind="stable"))
        self.n_slots = min(len(spans), _MOST_SLOTS)
        self.slots = ranks.clip(max=self.n_slots - 1)
        self.firsts = lengths.cumsum() - lengths
        fold_edges = np.linspace(0, lengths.sum(), _FOLDS + 1).astype(int)
        segments = []
        for first, length, slot in zip(self.firsts, lengths, self.slots, strict=True):
            started = first + min(_STARTING_ROWS, max(length // 4, 1))
            if len(spans) > _MOST_SLOTS and slot == _MOST_SLOTS - 1:
                self.targets[first:started] = np.nan  # A shared first state must fade first.
            segments.append((first, started, slot, _FOLDS))
            edges = np.unique(fold_edges.clip(started, first + length))
            for begin, end in pairwise(edges):
                segments.append((begin, end, CARRY_ON, fold_edges.searchsorted(begin, "right") - 1))
        self.segments = np.array(segments, np.int32)
        self._ages = data.ages.clip(0)
        self._inputs: dict[bytes, Floats] = {}

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def starts_share(self) -> float:
        """The whole record's starts to a row, over those of these spans."""
        return min(len(self.data.stretches) * len(self) / self.data.n_rows / len(self.spans), 1.0)

    def rows(self, delays: Ints) -> Rows:
        if (inputs := self._inputs.get(delays.tobytes())) is None:
            inputs = delayed(self.data.inputs, delays, self._ages)[self.positions]
            self._inputs = {delays.tobytes(): inputs}
        return Rows(inputs, self.targets, self.segments)


def _length(span: slice) -> int:
    return int(span.stop - span.start)
