"""Synthetic boards: a `Design` (the layout), a `Look` (materials and camera), and defects."""

from boards.synthetic.design import Design
from boards.synthetic.look import Look
from boards.synthetic.painting import render

__all__ = ["Design", "Look", "render"]
