"""Stage 1: listing the files of a folder or a zip, and accounting for each."""
