"""A self-contained HTML page on how a model did."""

from models.report.page import write_report

__all__ = ["write_report"]
