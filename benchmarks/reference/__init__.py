"""What a reference taught from good boards catches and rejects, and what it costs."""
