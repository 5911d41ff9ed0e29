"""Stage 4: finding a set's splits, and choosing the images to use."""
