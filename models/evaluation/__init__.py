"""Scoring what the line runs: by defect in `samples`, and by board in `qualification`."""

from models.evaluation.samples import FLOOR, count_samples, inspect_samples, outcome_of

__all__ = ["FLOOR", "count_samples", "inspect_samples", "outcome_of"]
