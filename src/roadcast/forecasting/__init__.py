"""Fitting a model, the forecaster that results, its intervals, and its file."""
