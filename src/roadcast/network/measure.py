"""What the readings measure, and in which unit."""

from dataclasses import dataclass
from typing import Literal, Self

from roadcast.errors import RoadcastError

Quantity = Literal["speed", "flow", "occupancy", "travel-time"]

# Each unit's size in the first unit of its quantity. A count, "veh", depends on the step.
# The two most common units come first.
_UNITS: dict[Quantity, dict[str, float | None]] = {
    "speed": {"km/h": 1.0, "mph": 1.609344, "m/s": 3.6},
    "flow": {"veh/h": 1.0, "veh": None, "veh/min": 60.0, "veh/day": 1 / 24},
    "occupancy": {"%": 1.0, "fraction": 100.0},
    "travel-time": {"s": 1.0, "min": 60.0},
}
_SPELLINGS = {"kph": "km/h", "kmh": "km/h", "vph": "veh/h", "veh/hr": "veh/h", "percent": "%"}
_QUANTITY_OF = {unit: quantity for quantity, units in _UNITS.items() for unit in units}


@dataclass(frozen=True)
class Measure:
    """A quantity and its unit. Either may be unknown."""

    quantity: Quantity | None = None
    unit: str | None = None

    @classmethod
    def parse(cls, quantity: str | None = None, unit: str | None = None) -> Self:
        """Check what a user stated.

        Args:
            quantity: speed, flow, occupancy or travel-time.
            unit: Such as mph or veh/h. Alone, it settles the quantity.
        """
        known = next((name for name in _UNITS if name == (quantity or "").lower()), None)
        if quantity is not None and known is None:
            raise RoadcastError(f"Unknown quantity {quantity!r}; use {', '.join(_UNITS)}.")
        if unit is None:
            return cls(known)
        spelled = _SPELLINGS.get(unit.lower(), unit.lower())
        if spelled not in _QUANTITY_OF:
            raise RoadcastError(f"Unknown unit {unit!r}; use {', '.join(_QUANTITY_OF)}.")
        if known not in (None, _QUANTITY_OF[spelled]):
            raise RoadcastError(f"{unit} is not a unit of {known}; change --unit or --quantity.")
        return cls(_QUANTITY_OF[spelled], spelled)

    @property
    def label(self) -> str:
        """For an axis or a heading: 'speed (mph)'."""
        name = self.quantity or "reading"
        return f"{name} ({self.unit})" if self.unit else name

    def confusions(self, step: int) -> list[float]:
        """How many times larger readings would be in a unit that may be mistaken for this one.

        Args:
            step: The seconds in a slot, on which a count depends.
        """
        if self.quantity is None:
            return []
        units = [Measure(self.quantity, unit) for unit in _UNITS[self.quantity]]
        if self.unit is not None:
            return [self.factor_to(other, step) for other in units if other != self]
        factor = units[0].factor_to(units[1], step)
        return [factor, 1 / factor]

    def factor_to(self, other: "Measure", step: int) -> float:
        """What to multiply readings by to express them as `other`; 1 if a unit is unknown.

        Args:
            other: The measure wanted.
            step: The seconds in a slot, on which a count depends.
        """
        if self.quantity and other.quantity and self.quantity != other.quantity:
            raise RoadcastError(
                f"The data is {self.quantity} where {other.quantity} is needed; "
                "choose another column with --value."
            )
        if self.unit is None or other.unit is None:
            return 1.0
        sizes = _UNITS[_QUANTITY_OF[self.unit]]
        count = 3600 / step
        return (sizes[self.unit] or count) / (sizes[other.unit] or count)
