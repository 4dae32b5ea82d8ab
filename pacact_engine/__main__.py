"""`python -m pacact_engine`: the engine's commands from a bare checkout."""

from pacact_engine.cli.app import app

app(prog_name="python -m pacact_engine")
