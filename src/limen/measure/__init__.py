"""From trials to per-image measures, psychometric curves and labels."""

import lazy_loader

__getattr__ = lazy_loader.attach_stub(__name__, __file__)[0]
__all__ = [
    "Consistency", "Curve", "Estimate", "ItemResponseFit", "Reliability", "Sensitivity",
    "aggregate_labels", "bradley_terry", "cost_from_counts", "d_prime", "error_consistency",
    "fit_curve", "fit_item_response", "reliability", "shrink_counts",
]  # fmt: skip
