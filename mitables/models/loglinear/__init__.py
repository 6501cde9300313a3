"""Loglinear models: the fitter, its diagnostics, and model building."""
