"""Backtests, the benchmark protocol, and what is measured along the way."""
