"""Scores of the layer and shadow networks."""
