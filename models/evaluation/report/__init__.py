"""Self-contained HTML pages: how a model did, and in `qualification` how a product did."""

from models.evaluation.report.page import write_report

__all__ = ["write_report"]
