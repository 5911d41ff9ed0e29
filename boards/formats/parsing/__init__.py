"""Text, numbers, tables, JSON, XML and YAML, parsed within limits."""
