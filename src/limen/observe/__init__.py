"""Models as observers: they take a study's trials, and are set beside its people."""

import lazy_loader

__getattr__ = lazy_loader.attach_stub(__name__, __file__)[0]
__all__: list[str] = []
