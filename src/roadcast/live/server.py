"""Putting a service on the network."""

import asyncio
import gc
import socket
import sqlite3
import threading
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.requests import ClientDisconnect
from uvicorn.protocols.http.h11_impl import H11Protocol

from roadcast.errors import RoadcastError
from roadcast.live import dashboard, routes
from roadcast.live.formats import json_response
from roadcast.live.guard import Guard, is_loopback
from roadcast.live.metrics import Metrics
from roadcast.live.service import Service
from roadcast.live.snapshot import NotFoundError
from roadcast.progress import logger

MOST_CONNECTIONS = 1000
HEADER_SECONDS = 10
TEND_SECONDS = 0.5

Chore = Callable[[], None]


class PromptHeaders(H11Protocol):
    """Closes a connection whose request's headers are slow to come. uvicorn would wait for good."""

    _header_timer: asyncio.TimerHandle

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._header_timer = self.loop.call_later(HEADER_SECONDS, self._close_unless_busy)

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._header_timer.cancel()
        self._header_timer = self.loop.call_later(HEADER_SECONDS, self._close_unless_busy)

    def _close_unless_busy(self) -> None:
        if self.cycle is None or self.cycle.response_complete:
            self.transport.close()


def listen(host: str, port: int, token: str | None) -> socket.socket:
    """Take the address now, so that a mistake shows before a slow start."""
    if not token and not is_loopback(host):
        raise RoadcastError(
            f"Anyone could write to {host!r}; set ROADCAST_TOKEN, or listen on 127.0.0.1."
        )
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise RoadcastError(
            f"Cannot listen on {host}:{port} ({error.strerror}); give another --host or --port."
        ) from None
    # Otherwise each answer's body would wait 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address(listener: socket.socket) -> str:
    """The URL at which a listener is reached."""
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def serve(
    service: Service,
    listener: socket.socket,
    token: str | None = None,
    chores: Sequence[Chore] = (),
) -> None:
    """Answer requests until interrupted, and do each of the `chores` again and again."""
    service.snapshot()
    gc.freeze()  # or each large batch would set off a slow walk through all that was imported
    logger.info("Serving %s at %s", service.tracker.name, address(listener))
    with suppress(KeyboardInterrupt):
        http_server(create_app(service, token, chores)).run([listener])


def http_server(app: FastAPI) -> uvicorn.Server:
    """A server for the application, with the limits on connections."""
    config = uvicorn.Config(
        app,
        http=PromptHeaders,
        log_level="warning",
        limit_concurrency=MOST_CONNECTIONS,
        timeout_graceful_shutdown=10,
    )
    return uvicorn.Server(config)


def create_app(service: Service, token: str | None = None, chores: Sequence[Chore] = ()) -> FastAPI:
    """The ASGI application, which looks after the service while it runs and then closes it."""

    @asynccontextmanager
    async def running(app: FastAPI) -> AsyncIterator[None]:
        stopping = threading.Event()
        threads = [
            threading.Thread(target=_repeat, args=(chore, stopping), daemon=True)
            for chore in (service.tend_model, service.tend_forecast, *chores)
        ]
        for thread in threads:
            thread.start()
        yield
        stopping.set()
        for thread in threads:
            thread.join()
        service.close()

    app = FastAPI(title="roadcast", version=version("roadcast"), lifespan=running, redoc_url=None)
    app.state.service, app.state.metrics = service, Metrics(service)
    app.include_router(routes.router)
    app.include_router(dashboard.router)
    app.add_middleware(Guard, token=token or None)
    app.add_exception_handler(RoadcastError, _answering(422))
    app.add_exception_handler(RequestValidationError, _answering(422, _bad_parameter))
    app.add_exception_handler(NotFoundError, _answering(404))
    app.add_exception_handler(ClientDisconnect, _answering(400))
    app.add_exception_handler(sqlite3.DatabaseError, _answering(503, _store_failure))
    return app


def _repeat(chore: Chore, stopping: threading.Event) -> None:
    while not stopping.wait(TEND_SECONDS):
        try:
            chore()
        except Exception:  # such as a full disk, which may clear
            logger.exception("Housekeeping failed, and will be tried again.")
            stopping.wait(60)


def _answering(
    status: int, explain: Callable[..., str] = str
) -> Callable[[Request, Exception], Response]:
    return lambda request, error: json_response({"detail": explain(error)}, status)


def _bad_parameter(invalid: RequestValidationError) -> str:
    error = invalid.errors()[0]
    return f"Cannot read the parameter {error['loc'][1]!r} ({error['msg']}); see /docs."


def _store_failure(error: sqlite3.DatabaseError) -> str:
    logger.error("The store failed: %s", error)
    return f"The store failed ({error}) and nothing was changed; check the disk, or restore it."
