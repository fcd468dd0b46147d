"""The connection to the daemon. It only stores what arrives, so a slow answer loses nothing."""

import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from typing import Any

from sai.channels.settings import read_channels
from sai.channels.signal import inbox
from sai.channels.signal.bot import Bot
from sai.channels.signal.checks import look_up, reading
from sai.channels.signal.daemon import Daemon, Refused
from sai.errors import SaiError
from sai.home import Home
from sai.overlay.history import active_release

SECONDS_BETWEEN_NEWS = 15
_SECONDS_TO_NOTICE_STOP = 0.2


def serve(home: Home, stop: threading.Event) -> None:
    """Raises `Unavailable` when the daemon goes away; `sai serve` then connects again."""
    release = active_release(home)
    settings = read_channels(release.files).signal
    if settings is None:
        raise SaiError("Signal is not in config/channels.yaml. Run `sai connect signal`.")
    bot, arrived, numbers = Bot(home, settings), threading.Event(), dict[str, str]()

    def on_receive(received: Any) -> None:
        try:
            message = inbox.read_message(received, settings, numbers)
        except (AttributeError, KeyError, TypeError):
            logging.getLogger("sai.signal").warning("A message of an unknown shape was dropped.")
        else:
            if message:
                inbox.store(home.db, message)
                arrived.set()

    with ThreadPoolExecutor(1) as pool, closing(Daemon(settings, on_receive)) as daemon:
        with reading(home, release):
            with suppress(Refused):  # offline; most messages name their sender's number anyway
                numbers.update(look_up(daemon))
            daemon.call("subscribeReceive")
        listening, announced_at = pool.submit(daemon.listen), 0.0
        while not stop.is_set():
            if listening.done():
                listening.result()
            if abs(time.time() - announced_at) > SECONDS_BETWEEN_NEWS:
                announced_at = time.time()
                bot.announce()
                arrived.set()
            if arrived.wait(_SECONDS_TO_NOTICE_STOP):
                arrived.clear()
                bot.send()
                while not stop.is_set() and bot.handle_next():
                    bot.send()
