"""Acoustic shadows: where they are, how dark, and the image without them."""
