"""Each paper's experiments, declared as data over the benchmark machinery."""
