from shadowlayer.cli.app import app

app(prog_name="shadowlayer")
