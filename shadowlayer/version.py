"""The version of this release, where the lowest layers can import it."""

__version__ = "0.5.0"
