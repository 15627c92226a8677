"""From trials to per-image measures, psychometric curves and labels."""

from limen.measure._cost import cost_from_counts
from limen.measure._curves import Curve, Estimate, fit_curve
from limen.measure._item_response import ItemResponseFit, fit_item_response, shrink_counts
from limen.measure._pairs import bradley_terry
from limen.measure._votes import aggregate_labels

__all__ = [
    "Curve",
    "Estimate",
    "ItemResponseFit",
    "aggregate_labels",
    "bradley_terry",
    "cost_from_counts",
    "fit_curve",
    "fit_item_response",
    "shrink_counts",
]
