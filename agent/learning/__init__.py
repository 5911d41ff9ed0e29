"""The station's side of learning: fine-tuning, the hold-out, and taking on new models."""
