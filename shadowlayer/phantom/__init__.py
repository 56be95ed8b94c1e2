"""Simulated whole-breast scans with known truth."""

from shadowlayer.phantom.generator import INVENIA_SHAPE, Phantom, make_phantom

__all__ = ["INVENIA_SHAPE", "Phantom", "make_phantom"]
