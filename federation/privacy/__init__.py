"""Secure aggregation and differential privacy. docs/security.md says what each protects."""
