"""Try to recover what a filter hid, from any tool's output, and say what was found."""

import lazy_loader

__getattr__ = lazy_loader.attach_stub(__name__, __file__)[0]
__all__ = [
    "Audit",
    "HiddenFinding",
    "KeptFinding",
    "Matcher",
    "Score",
    "audit_images",
    "counting_bound",
    "smallest_blend",
]
