"""The Gallery page, where many boxes are named or cleared at once."""
