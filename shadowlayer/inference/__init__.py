"""Applying a layer network: the working grid, the two views and their fusion."""
