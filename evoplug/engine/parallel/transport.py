"""What passes between a run and its worker processes: the data once, and then short messages."""

import copyreg
import io
import pickle
import threading
import time
import traceback
import uuid
from collections.abc import Callable, Sequence
from typing import Any

import cloudpickle  # type: ignore[import-untyped, unused-ignore]
from deap import creator

from evoplug.engine.parallel import dask_random
from evoplug.engine.parallel.global_random import global_generators
from evoplug.errors import EvoplugError

Job = Callable[[Any, Sequence[Any]], Sequence[Any]]
TimedResults = tuple[Sequence[Any], float]  # With the seconds of work in them.

_MOST_RECEIVED = 4  # Someone else's executor outlives a run, and cannot be told to forget it.
_GENERATORS = {id(generator): place for place, generator in enumerate(global_generators())}
_sent: dict[str, "SharedData"] = {}
_received: dict[str, "SharedData"] = {}
_unpacking = threading.Lock()


class JobError(Exception):
    """Tells an executor that a job failed, so that it may retry. `reply` holds the real error."""

    def __init__(self, summary: str, reply: bytes) -> None:
        super().__init__(summary)
        self.reply = reply

    def __reduce__(self) -> tuple[Any, ...]:
        return JobError, (*self.args, self.reply)


class SharedData:
    """The data that every job needs, and the classes that came with it.

    Messages name those classes by position. Pickled anew, a script's classes would be rebuilt
    at each arrival, and DEAP's `creator` would overwrite the caller's own.
    """

    def __init__(self, key: str, shared: Any, classes: list[type]) -> None:
        self.key = key
        self.shared = shared
        self.classes = classes
        self._positions = {id(cls): position for position, cls in enumerate(classes)}

    def dumps(self, message: Any) -> bytes:
        stream = io.BytesIO()
        _Pickler(stream, self._reduce_class).dump(message)
        return stream.getvalue()

    def _reduce_class(self, cls: type) -> Any:
        if id(cls) in self._positions:
            return _class_at, (self.key, self._positions[id(cls)])
        return (getattr, (creator, cls.__name__)) if is_created(cls) else None


def is_created(cls: object) -> bool:
    """Whether DEAP's `creator` made this class. Its metaclass has no documented name."""
    return isinstance(cls, type) and type(cls).__module__ == creator.__name__


def pack(shared: Any) -> tuple[SharedData, bytes]:
    """The sender's copy, which stays on record until `forget`, and the bytes for a worker."""
    # A script's functions find these by name, so no pickle would lead to them.
    created = [cls for cls in vars(creator).values() if is_created(cls)]
    classes: list[type] = []
    stream = io.BytesIO()
    pickler = _Pickler(stream, classes.append)
    pickler.dump((shared, created))
    pickler.dump(classes.copy())
    key = uuid.uuid4().hex
    _sent[key] = SharedData(key, shared, classes)
    dask_random.hold(key)
    return _sent[key], stream.getvalue()


def receive(key: str, payload: bytes) -> None:
    """Unpack the shared data on a worker, unless it is there already."""
    with _unpacking:
        if _find(key) is None:
            reader = pickle.Unpickler(io.BytesIO(payload))
            _received[key] = SharedData(key, reader.load()[0], reader.load())
            dask_random.hold(key)
            if len(_received) > _MOST_RECEIVED:
                forget(next(iter(_received)))


def forget(key: str) -> None:
    _sent.pop(key, None)
    _received.pop(key, None)
    dask_random.release(key)


def serve(key: str, message: bytes, payload: bytes | None) -> bytes | None:
    """Do a job on a worker. None asks for it to be sent again with the payload."""
    if payload is not None:
        receive(key, payload)
    if (data := _find(key)) is None:
        return None
    job, items = pickle.loads(message)
    began = time.perf_counter()
    try:
        results = job(data.shared, items)
    except Exception as error:
        raise JobError(type(error).__name__, _pickled_error(error, data)) from None
    return data.dumps((results, time.perf_counter() - began))


def read(reply: bytes) -> TimedResults:
    """What `serve` made of a job. Its error, if it met one, is raised here."""
    outcome: TimedResults | Exception = pickle.loads(reply)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _pickled_error(error: Exception, data: SharedData) -> bytes:
    frames = "".join(traceback.format_tb(error.__traceback__))
    error.add_note(f"Traceback on the worker:\n{frames.rstrip()}")
    try:
        reply = data.dumps(error)
        pickle.loads(reply)
    except Exception:  # Many exceptions cannot be pickled, or rebuilt from their arguments.
        stand_in = EvoplugError(f"{type(error).__name__}: {error}")
        kept = vars(error).keys() & {"__notes__", "genome", "genomes"}
        vars(stand_in).update({name: vars(error)[name] for name in kept})
        return data.dumps(stand_in)
    return reply


def _find(key: str) -> SharedData | None:
    return _sent.get(key) or _received.get(key)


def _class_at(key: str, position: int) -> type:
    return (_sent.get(key) or _received[key]).classes[position]


def _generator_at(place: int) -> Any:
    return global_generators()[place]


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Offers each class to `reduce_class` first."""

    def __init__(self, stream: io.BytesIO, reduce_class: Callable[[type], Any]) -> None:
        super().__init__(stream)
        self.reduce_class = reduce_class

    def reducer_override(self, value: Any) -> Any:
        if id(value) in _GENERATORS:  # A copy of `random.randint` would draw from a copy of this.
            return _generator_at, (_GENERATORS[id(value)],)
        if isinstance(value, type):
            # DEAP registers how to pickle its generated classes, which cloudpickle would ignore.
            registered = copyreg.dispatch_table.get(type(value))
            if reduced := self.reduce_class(value) or (registered and registered(value)):
                return reduced
        return super().reducer_override(value)
