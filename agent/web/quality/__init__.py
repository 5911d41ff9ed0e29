"""The Quality page: yield, defects and wrong calls."""
