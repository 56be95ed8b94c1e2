"""The command that searches the shadow network's loss weights."""
