"""The fleet page, its routes and metrics, and the command line's way in."""
