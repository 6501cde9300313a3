"""Tests of a regression that hold their level where the likelihood ratio's χ² does not."""
