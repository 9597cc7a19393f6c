"""ST-FGDIR: a stable forecast, plus a correction gated by the gain that it is expected to bring.

Equation numbers are the paper's. docs/papers/st-fgdir.md lists each choice made where it is silent.
"""
