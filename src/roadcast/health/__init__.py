"""Which readings to distrust, judged from each detector's own past."""

from roadcast.health.screen import FAULTS, Fault, Faults, Screen, Screening, trusted

__all__ = ["FAULTS", "Fault", "Faults", "Screen", "Screening", "trusted"]
