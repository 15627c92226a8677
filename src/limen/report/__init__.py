"""The page theme and figures that every report shares. Not part of the public API."""

import lazy_loader

__getattr__ = lazy_loader.attach_stub(__name__, __file__)[0]
__all__: list[str] = []
