"""Categorical data analysis by mutual information, with R-style formulas."""

import lazy_loader

# The package would hide the function of its name, if it were first imported later.
from mitables import association

del association

# The public names are in __init__.pyi. Each loads on first use, which keeps start-up short.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
