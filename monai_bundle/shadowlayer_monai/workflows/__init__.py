"""What the configs call: checks, export and cross-validation."""
