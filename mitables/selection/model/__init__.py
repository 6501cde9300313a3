"""The model of a selection, and its identity."""
