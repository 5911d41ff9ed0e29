"""The Label page, where a technician labels one board at a time."""
