"""Which readings to distrust, and which detectors have changed level."""

from roadcast.health.faults import FAULTS, Fault, Faults
from roadcast.health.screen import Screen, Screening, is_sound, trusted

__all__ = ["FAULTS", "Fault", "Faults", "Screen", "Screening", "is_sound", "trusted"]
