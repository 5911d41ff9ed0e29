"""File to verdict, teaching and memory, each beside its peer in one run."""
