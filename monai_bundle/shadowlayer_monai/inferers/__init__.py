"""Inference for MONAI's engines."""
