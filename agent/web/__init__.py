"""The station's pages, and the routes that they and other programs call.

Each page has a folder with its routes, its template, and its scripts and styles in `static`.
"""
