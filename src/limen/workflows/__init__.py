"""One function for each command: the high-level Python API. Each reads, computes and writes."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
