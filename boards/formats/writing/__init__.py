"""Writing a data set that was read, in another format."""
