"""Parsing a scan, and what follows from it: the result, its measurements and its label maps."""
