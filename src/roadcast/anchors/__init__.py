"""Forecasts that need no training, for a learned model to correct."""
