"""A road network's readings, with the clock, unit and graph that give them meaning."""

from roadcast.network.choices import ReadChoices
from roadcast.network.clock import Calendar, Clock, describe_span
from roadcast.network.known import Known
from roadcast.network.measure import Measure, Quantity
from roadcast.network.network import Floats, Network, in_sensor_order

__all__ = [
    "Calendar",
    "Clock",
    "Floats",
    "Known",
    "Measure",
    "Network",
    "Quantity",
    "ReadChoices",
    "describe_span",
    "in_sensor_order",
]
