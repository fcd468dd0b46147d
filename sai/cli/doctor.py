"""`sai doctor`."""

import typer

from sai.cli.output import Json, emit, say
from sai.doctor import examine
from sai.home import Home


def doctor(json: Json = False) -> None:
    """Check the installation and each connection live, and name the repair for what fails."""
    healthy = True
    for result in examine(Home.from_environment()):
        healthy &= result.ok
        if json:
            emit(result._asdict())
        else:
            say(f"{'ok' if result.ok else 'FAILED':<8}{result.check}: {result.detail}")
    raise typer.Exit(0 if healthy else 1)
