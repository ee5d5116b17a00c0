"""SPIN (Su, Gionis and Rousu, ICML 2014): which part of a network responds to an action."""

import lazy_loader

# Names in __init__.pyi load on first use: reading data needs neither numba nor scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
