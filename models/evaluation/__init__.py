"""Scoring what the line runs: by defect in `samples`, and by board in `qualification`."""
