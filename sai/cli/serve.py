"""`sai serve`."""

import logging
import signal
import sys
import threading
import webbrowser
from typing import Annotated

import typer

from sai.channels.serve import supervising
from sai.channels.web.server import PORT, serving
from sai.cli.output import say, warn
from sai.errors import SaiError
from sai.home import Home
from sai.overlay.history import active_release

SECONDS_BETWEEN_LOOKS = 1


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = PORT,
    open_page: Annotated[bool, typer.Option("--open", help="Open the page in a browser.")] = False,
) -> None:
    """Serve the web page and the chat channels until you stop it. New releases need no restart."""
    home, stop = Home.from_environment(), threading.Event()
    active_release(home)
    logging.basicConfig(format="%(name)s: %(message)s")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with serving(home, port) as link, supervising(home) as supervisor:
        say(f"Open {link}")
        channels = [name for name in supervisor.services if name != "chores"]
        say(f"Serving {' and '.join(['the web page', *channels])}. Ctrl-C stops it.")
        sys.stdout.flush()
        if open_page:  # a browser in the terminal would not return
            threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()
        while not stop.wait(SECONDS_BETWEEN_LOOKS):
            try:
                supervisor.look()
            except SaiError as error:  # a damaged release: wait for the next
                warn(error)
