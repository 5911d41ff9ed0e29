"""The architectures on offer, and building their PyTorch networks."""
