"""What crosses the broker: topics, signed messages and chunked files."""
