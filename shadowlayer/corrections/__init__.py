"""A person's corrections: pinned boundaries and painted voxels."""
