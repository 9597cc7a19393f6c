"""Multivariate empirical mode decomposition of each window alone, all sensors together."""

from roadcast.anchors.memd.decomposition import component_operators, decompose, modes
from roadcast.anchors.memd.directions import hammersley_directions

__all__ = ["component_operators", "decompose", "hammersley_directions", "modes"]
