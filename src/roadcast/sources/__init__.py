"""Getting a `Network`: table layouts, agency exports and named benchmarks."""

from roadcast.sources.benchmarks import BENCHMARKS, Benchmark
from roadcast.sources.inputs import Data
from roadcast.sources.options import ReadOptions
from roadcast.sources.reading import as_network, read
from roadcast.sources.timing import slots_of
from roadcast.sources.writing import check_table_path, write_table

__all__ = [
    "BENCHMARKS",
    "Benchmark",
    "Data",
    "ReadOptions",
    "as_network",
    "check_table_path",
    "read",
    "slots_of",
    "write_table",
]
