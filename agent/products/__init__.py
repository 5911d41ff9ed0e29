"""Products as the line inspects them: their good boards, teaching and references."""
