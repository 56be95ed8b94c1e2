"""A file or a folder to a `Scan`."""
