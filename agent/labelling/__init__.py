"""Which boards a technician sees first, what a label means, and labels in and out."""
