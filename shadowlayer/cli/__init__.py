"""The `shadowlayer` command."""
