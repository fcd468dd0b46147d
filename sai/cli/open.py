"""`sai open`."""

import sys
import webbrowser
from typing import Annotated

import typer

from sai.channels.web.access import Keys, owner_token, running_address
from sai.cli.output import Json, emit, say, warn
from sai.home import Home


def open_page(
    link: Annotated[bool, typer.Option("--link", help="Only print the one-time link.")] = False,
    token: Annotated[
        bool, typer.Option("--token", help="Print the bearer token for programs instead.")
    ] = False,
    json: Json = False,
) -> None:
    """Open the page that `sai serve` serves, signed in by a link that works once."""
    home = Home.from_environment()
    if token:
        name, value = "token", owner_token(home)
    else:
        name, value = "link", Keys(home).new_link(running_address(home))
    if json:
        emit({name: value})
        return
    say(value)
    sys.stdout.flush()
    if not (token or link or webbrowser.open(value)):
        warn("No browser was found. Open that link in one; it works once.")
