"""What a fit learns of a user's signals, so that new ones are read in the same way."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from evoplug.flags import FlagSetting
from evoplug.saving import Fields
from evoplug.series.records import Record, Signals
from evoplug.series.screening import FlagScreen
from evoplug.series.spacing import Sampling


@dataclass(frozen=True, eq=False)
class Layout:
    """`has_names` says whether pandas named the outputs, and the inputs."""

    output_names: list[str]
    input_names: list[str]
    has_names: tuple[bool, ...] = (False, False)
    screen: FlagScreen | None = None
    sampling: Sampling | None = None

    def checked(
        self, y: Signals, u: Signals | None, flags: FlagSetting
    ) -> tuple[Signals, Signals | None]:
        """With a gap for each flag. Signals that are not those of the fit are refused."""
        if (u is None) != (not self.input_names):
            cure = "so pass u" if u is None else "so leave u out"
            hint = " The outputs come first: fit(y, u) and predict(y, u)." * (u is None)
            raise ValueError(f"The model has {len(self.input_names)} input(s), {cure}.{hint}")
        named_y, named_u = self.has_names
        y.require_like("y", len(self.output_names), self.output_names if named_y else None)
        if u is not None:
            u.require_like("u", len(self.input_names), self.input_names if named_u else None)
        if self.screen is None:
            return y, u
        y = replace(y, values=self.screen.apply(y.values, self.output_names, flags))
        if u is not None:
            first = len(self.output_names)
            u = replace(u, values=self.screen.apply(u.values, self.input_names, flags, first))
        return y, u

    def record(self, y: Any, u: Any, flags: FlagSetting) -> Record:
        record = Record.read(y, u)
        plain = replace(self, screen=None)
        plain.checked(record.outputs[0], record.inputs[0] if record.inputs else None, flags)
        if self.screen is None:
            return record
        names = self.output_names + self.input_names
        return replace(record, values=self.screen.apply(record.values, names, flags))

    def fields(self) -> dict[str, Any]:
        """What a codec saves. `from_fields` reads it, and the fewer fields of earlier files."""
        return {
            "output_names": self.output_names,
            "input_names": self.input_names,
            "has_names": list(self.has_names),
            "sampling": self.sampling and asdict(self.sampling),
            **(self.screen.fields() if self.screen else {}),
        }

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        fields = Fields({"has_names": [False, False], "sampling": None, **fields.values})
        outputs = fields.list("output_names", str)
        inputs = fields.list("input_names", str)
        sampling = fields.get("sampling", dict, None)
        return cls(
            outputs,
            inputs,
            tuple(fields.list("has_names", bool, length=2)),
            FlagScreen.from_fields(fields, outputs + inputs) if "flags" in fields.values else None,
            None if sampling is None else Sampling.from_fields(Fields(sampling)),
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Training(Record):
    """A record to fit, and its `layout`."""

    layout: Layout

    @classmethod
    def of(cls, y: Any, u: Any, flags: FlagSetting) -> Self:
        """With a gap for each of a logger's flags."""
        record = Record.read(y, u)
        outputs, inputs = record.names()
        screen, values = FlagScreen.fit(record.values, outputs + inputs, flags)
        has_names = tuple(bool(s and s[0].names) for s in (record.outputs, record.inputs))
        layout = Layout(outputs, inputs, has_names, screen, record.sampling)
        return cls(**vars(record) | {"values": values}, layout=layout)
