"""MEMD dual-branch forecasting: an LSTM on each window's trend, and a Bi-GRU on its residual.

docs/papers/memd.md lists each choice made where the paper is silent.
"""
