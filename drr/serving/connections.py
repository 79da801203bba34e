"""Running the app under uvicorn, with a deadline for everything that a client could draw out."""

import asyncio
import socket
from typing import Any

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from drr.errors import DRRError

MOST_CONNECTIONS = 2048
FIRST_REQUEST_SECONDS = 10.0
# Longer than the 60 seconds for which load balancers usually keep a connection.
NEXT_REQUEST_SECONDS = 75.0
SHUTDOWN_SECONDS = 10


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=MOST_CONNECTIONS)
    except OSError as error:
        raise DRRError(f"Cannot listen on {host}:{port}: {error.strerror}. Try another --port.") from error
    # Connections inherit this. Without it each answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def server(app: Any) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        http=_Impatient,
        log_level="warning",
        limit_concurrency=MOST_CONNECTIONS,
        timeout_keep_alive=int(NEXT_REQUEST_SECONDS),
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    return uvicorn.Server(config)


class _Impatient(HttpToolsProtocol):
    """uvicorn's own timer starts only after an answer, and any byte stops it. This one runs until headers are whole."""

    _deadline: asyncio.TimerHandle

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._deadline = self.loop.call_later(FIRST_REQUEST_SECONDS, transport.abort)

    def on_headers_complete(self) -> None:
        self._deadline.cancel()
        super().on_headers_complete()

    def on_response_complete(self) -> None:
        if not self.pipeline:
            self._deadline = self.loop.call_later(NEXT_REQUEST_SECONDS, self.transport.abort)
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._deadline.cancel()
        super().connection_lost(exc)
