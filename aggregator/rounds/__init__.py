"""Running rounds over the broker: train, export, evaluate."""
