"""Given things seen together, what follows, and does the combination matter?"""

import lazy_loader

# The public names are in __init__.pyi. Each loads on first use, so a command imports only what it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
