"""Reading a `Network` from a user's tables, in four stages that each have a folder.

files   finds the files behind a path, and sorts them into readings, sensors and edges
cells   opens each as a table, and knows how names, numbers and times are written
layout  decides what each column holds, and gives every reading its sensor and time
grid    joins the tables on one clock, in one unit, with a graph

A fifth folder, known, reads weather, events and closures with the same parts.
"""

from roadcast.sources.files.bundle import Data
from roadcast.sources.grid.slots import in_second_hour, placement_of
from roadcast.sources.known.reading import KnownData, read_known, with_known
from roadcast.sources.reading import as_network, read

__all__ = [
    "Data",
    "KnownData",
    "as_network",
    "in_second_hour",
    "placement_of",
    "read",
    "read_known",
    "with_known",
]
