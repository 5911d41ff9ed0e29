"""The printable record of a serial or a lot."""
