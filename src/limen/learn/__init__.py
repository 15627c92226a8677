"""Human-weighted estimators, and the controlled comparison."""

from limen.learn._comparison import Split, draw_splits, run_arms
from limen.learn._soft import SoftLabelClassifier, soft_labels
from limen.learn._svm import HumanWeightedSVC
from limen.learn._svmlight import read_svmlight
from limen.learn._verdict import ArmVerdict, Difference, Verdict, judge_predictions

__all__ = [
    "ArmVerdict",
    "Difference",
    "HumanWeightedSVC",
    "SoftLabelClassifier",
    "Split",
    "Verdict",
    "draw_splits",
    "judge_predictions",
    "read_svmlight",
    "run_arms",
    "soft_labels",
]
