"""The Changes page: the audit trail."""
