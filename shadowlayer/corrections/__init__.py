"""A person's corrections: pinned boundaries and painted voxels, and the solver that follows the pins."""
