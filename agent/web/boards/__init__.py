"""The Boards page, which searches the stored boards."""
