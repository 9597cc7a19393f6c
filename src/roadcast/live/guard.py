"""Who may reach the service, and how much they may send."""

import asyncio
import base64
import binascii
import re
import secrets
from ipaddress import ip_address

from fastapi import HTTPException, Request
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_BYTES = 32 * 2**20
SMALL_BYTES = 2**20  # a post of up to this size never waits for a larger one
MOST_POSTS_AT_ONCE = 64
MOST_BYTES_AT_ONCE = 4 * MOST_BYTES  # in all the posts that are in progress
UPLOAD_SECONDS = 60
FORM_TYPES = ("text/plain", "multipart/form-data", "application/x-www-form-urlencoded")


class Guard:
    """Middleware that refuses a request from its headers, or for the room that it takes."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token
        self._posts = self._bytes = 0  # in progress

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers, writes = Headers(scope=scope), scope["method"] not in ("GET", "HEAD")
        refusal = self._stranger(headers, scope["path"]) or (writes and self._bad_post(headers))
        if refusal:
            return await refusal(scope, receive, send)
        if not writes:
            return await self._app(scope, receive, send)
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            size = len(message.get("body", b""))
            received, self._bytes = received + size, self._bytes + size
            if self._bytes > MOST_BYTES_AT_ONCE and received > SMALL_BYTES:
                detail = "Large posts are already being read; send this one again shortly."
                raise HTTPException(429, detail, {"Retry-After": "5"})
            return message

        self._posts += 1
        try:
            return await self._app(scope, counted, send)
        finally:
            self._posts, self._bytes = self._posts - 1, self._bytes - received

    def _stranger(self, headers: Headers, path: str) -> JSONResponse | None:
        if self._token is None:
            # A foreign page can point its own name at 127.0.0.1, but cannot hide that name.
            if not is_loopback(re.sub(r":\d+$", "", headers.get("host", ""))):
                return _refusal(403, "Without a token, only localhost is served; set one.")
        elif path != "/healthz" and not secrets.compare_digest(_key(headers), self._token.encode()):
            detail = "The token is missing or wrong; send 'Authorization: Bearer TOKEN'."
            return _refusal(401, detail, {"WWW-Authenticate": 'Basic realm="roadcast"'})
        return None

    def _bad_post(self, headers: Headers) -> JSONResponse | None:
        origin = headers.get("origin")
        if origin is not None and origin.partition("://")[2] != headers.get("host"):
            return _refusal(403, "Another site's page may not write here; post from a script.")
        if headers.get("content-type", "").lower().startswith(FORM_TYPES):
            return _refusal(415, "A form is not read; send application/json or text/csv.")
        if self._posts >= MOST_POSTS_AT_ONCE:
            detail = f"{MOST_POSTS_AT_ONCE} posts are already waiting; send fewer, larger batches."
            return _refusal(429, detail, {"Retry-After": "1"})
        return None


async def limited_body(request: Request) -> bytes:
    """The request's body, unless it is too large or too slow."""
    too_large = HTTPException(413, f"The body is over {MOST_BYTES >> 20} MiB; split the batch.")
    if int(request.headers.get("content-length", 0)) > MOST_BYTES:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(UPLOAD_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MOST_BYTES:
                    raise too_large
    except TimeoutError:
        raise HTTPException(408, f"The body took over {UPLOAD_SECONDS} s; send it again.") from None
    return bytes(body)


def is_loopback(host: str) -> bool:
    """Whether a host name or address means this machine."""
    try:
        return host.lower() == "localhost" or ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def _key(headers: Headers) -> bytes:
    """A bearer token, or the password that a browser asked its user for."""
    scheme, _, key = headers.get("authorization", "").partition(" ")
    try:
        basic = scheme.lower() == "basic"
        return base64.b64decode(key.encode()).partition(b":")[2] if basic else key.encode()
    except binascii.Error:
        return b""


def _refusal(status: int, detail: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"detail": detail}, status, headers)
