"""The station's own classifier: examples from its labels, and names from those examples."""
