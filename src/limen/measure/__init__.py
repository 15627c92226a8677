"""From trials to per-image measures, psychometric curves and labels."""

from limen.measure._cost import cost_from_counts
from limen.measure._item_response import shrink_counts

__all__ = ["cost_from_counts", "shrink_counts"]
