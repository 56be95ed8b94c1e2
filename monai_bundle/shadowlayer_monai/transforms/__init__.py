"""Dictionary transforms that load, prepare, augment, assemble and save."""
