"""The default selection method."""
