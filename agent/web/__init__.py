"""The station's pages, and the routes that they and other programs call."""
