"""The way of a board: from its capture to one verdict, and from there to the record."""
