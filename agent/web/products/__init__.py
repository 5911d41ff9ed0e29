"""The Products page, where a product is set up, taught and qualified."""
