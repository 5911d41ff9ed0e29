"""Learning together, for any model: rounds, strategies, the gate and the wire."""
