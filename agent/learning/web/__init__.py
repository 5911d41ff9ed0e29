"""The station's model page and its routes."""
