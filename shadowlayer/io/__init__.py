"""Files to a `Scan`, and results to files."""
