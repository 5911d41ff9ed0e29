"""Training on the CPU: one loop, fed with crops from a bounded pool of boards."""
