"""The third stage: from a table of cells to readings that each have a sensor and a time."""
