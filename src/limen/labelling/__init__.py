"""All of `limen label`: the in-house sample, studies, exports, gold, and mapping labels back."""

import lazy_loader

__getattr__ = lazy_loader.attach_stub(__name__, __file__)[0]
__all__ = ["Question"]
