"""Networks that need no file of the user's: the named benchmarks and the simulator."""

from roadcast.datasets.benchmarks import BENCHMARKS, Benchmark

__all__ = ["BENCHMARKS", "Benchmark"]
