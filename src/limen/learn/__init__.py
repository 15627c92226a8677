"""Human-weighted estimators, and the controlled comparison."""

from limen.learn._svm import HumanWeightedSVC

__all__ = ["HumanWeightedSVC"]
