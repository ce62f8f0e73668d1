"""Sliced inverse regression: the few directions of X that carry what it says about y."""

import lazy_loader

__version__ = "0.2.0"

# The public names are in __init__.pyi, and load on first use: scikit-learn takes a second to import,
# and `--help` should not wait for it.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
