"""Stage 3: matching labels to their pictures, and leaving out what is in doubt."""
