"""Human-weighted estimators, and the controlled comparison."""

import lazy_loader

__getattr__ = lazy_loader.attach_stub(__name__, __file__)[0]
__all__ = [
    "ArmVerdict", "Confusion", "Difference", "HumanWeightedSVC", "SoftLabelClassifier", "Split",
    "Verdict", "cost_loss", "draw_splits", "judge_predictions", "read_svmlight", "run_arms",
    "soft_labels", "vote_loss", "vote_weights",
]  # fmt: skip
