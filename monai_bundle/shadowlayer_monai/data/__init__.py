"""Labelled scans, and the random slices that are drawn from them."""
