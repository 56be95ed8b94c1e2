"""`python -m shadowlayer`, which is the same as the `shadowlayer` command."""

from shadowlayer.cli.app import app

app(prog_name="shadowlayer")
