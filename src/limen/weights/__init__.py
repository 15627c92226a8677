"""The folder of pretrained networks. Users reach it through `limen.workflows`."""

import lazy_loader

__getattr__ = lazy_loader.attach_stub(__name__, __file__)[0]
__all__: list[str] = []
