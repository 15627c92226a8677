"""Try to recover what a filter hid, from any tool's output, and say what was found."""

from limen.audit._audit import audit_images
from limen.audit._results import Audit, HiddenFinding, KeptFinding, Score

__all__ = ["Audit", "HiddenFinding", "KeptFinding", "Score", "audit_images"]
