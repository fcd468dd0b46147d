"""Stopping a model call from another thread, even while the server is silent."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from sai.errors import Halt

_current: ContextVar["HangUp | None"] = ContextVar("hang_up", default=None)


class Stopped(Halt):
    """The person who waited for the answer has left. It is no fault of the model's."""


class HangUp:
    def __init__(self) -> None:
        self.is_cut = False
        self._sockets: list[socket.socket] = []

    @contextmanager
    def watching(self) -> Iterator[None]:
        """In the thread that calls models. It covers the connections opened inside."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def cut(self) -> None:
        """From any thread. The call under way, and any later one, raises `Stopped`."""
        self.is_cut = True
        for connection in self._sockets.copy():
            with suppress(OSError):  # closed already
                connection.shutdown(socket.SHUT_RDWR)

    def trace(self, event: str, info: dict[str, Any]) -> None:
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._sockets.append(info["return_value"].get_extra_info("socket"))
            if self.is_cut:
                self.cut()


def watch_request(request: Any) -> None:
    """The HTTP clients' hook for each request."""
    if line := _current.get():
        request.extensions["trace"] = line.trace


def stop_if_cut() -> None:
    if (line := _current.get()) and line.is_cut:
        raise Stopped("Stopped.")
