"""The live service: its store, its HTTP interface and its dashboard."""
