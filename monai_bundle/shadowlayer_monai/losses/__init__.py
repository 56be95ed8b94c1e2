"""Losses of the layer and shadow networks."""
