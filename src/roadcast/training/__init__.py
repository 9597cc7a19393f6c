"""Batches of windows, input corruptions, and the one loop that trains every model."""
