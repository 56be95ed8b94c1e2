"""The layer network of Bian et al. (MICCAI 2017), with its variants and rivals."""
