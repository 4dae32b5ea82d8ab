"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_PORT = 8000
Home = Annotated[
    Path | None,
    typer.Option(
        file_okay=False, show_default="PACACT_HOME, or ~/.pacact", help="The folder for all stored data."
    ),
]
