"""Identities for a federation, and a ready config folder for each of its machines."""
