"""The type of a question, offered where users of `limen label` look for it."""

from limen.trials import Question

__all__ = ["Question"]
