"""A long run that looks for growth. See docs/reliability.md."""
