"""Pairs of columns that matter together."""
