"""Reading and writing labelled data sets.

`boards.dataset` runs the stages in order: `listing`, `readers`, `matching` and `splits`. Each
imports only those before it, and `parsing`.
"""
