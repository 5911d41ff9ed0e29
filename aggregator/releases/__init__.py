"""The models that reach the lines: publishing, rollback and new classes."""
