"""The routes, as an ASGI application."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from typing import Any

from fastapi import FastAPI, Request, Response
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from online_tk.io.formats.base import Options
from online_tk.streaming.answers import json_line
from online_tk.streaming.server import guard, metrics, schemas
from online_tk.streaming.server.requests import MAX_BODY, Body, Refusal, read_body
from online_tk.streaming.server.service import Service
from online_tk.streaming.tasks.base import Fields
from online_tk.utils.errors import InputError

BODY_SECONDS = 10.0
_ROUTES = ("/predict", "/learn", "/forget", "/explain", "/health", "/metrics", "/openapi.json")
_HEADERS = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}
_STATUS_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


def create_app(service: Service, options: Options, token: str | None, max_pending: int) -> ASGIApp:
    api = FastAPI(
        title="online-tk",
        version=metadata.version("online_tk"),
        docs_url=None,  # Those pages would fetch scripts from elsewhere.
        redoc_url=None,
        exception_handlers={HTTPException: _routing_error},
    )
    figures = metrics.Metrics(service)
    # Each has its own queue, so that no answer waits behind labels or explanations. Several
    # threads take labels, since each spends most of its time waiting for the disk.
    answers = _Queue(options, max_pending, threads=1)
    labels = _Queue(options, max_pending, threads=4, labelled=True)
    others = _Queue(options, max_pending, threads=1)

    @api.post("/predict", openapi_extra=schemas.operation(schemas.RECORD, schemas.ANSWER))
    async def predict(request: Request) -> Response:
        """Answer. A record with an id is kept for its label. Nothing is learned."""
        return await answers.respond(request, service.predict)

    @api.post("/learn", openapi_extra=schemas.operation(schemas.LABELLED, schemas.LEARNED))
    async def learn(request: Request) -> Response:
        """Learn a label, or replace that of a recent id. 200 means that it survives a kill."""
        return await labels.respond(request, service.learn)

    @api.post("/forget", openapi_extra=schemas.operation(schemas.RECORD, schemas.FORGOTTEN))
    async def forget(request: Request) -> Response:
        """Erase an example, given whole or by its id. 200 means that it has left the disk."""
        return await others.respond(request, service.forget)

    @api.post("/explain", openapi_extra=schemas.operation(schemas.RECORD, schemas.EXPLANATION))
    async def explain(request: Request) -> Response:
        """Give the reasons for the answer to an example, given whole or by its id."""
        return await others.respond(request, service.explain)

    @api.get("/health")
    async def health(request: Request) -> Response:
        """The status, which needs no token, and the counts. 503 while checkpoints fail."""
        is_well = service.checkpoint_error is None
        report: Fields = {"status": "ok" if is_well else "cannot save"}
        if guard.has_token(request.headers, token):
            report |= service.counts()
        return _json(report, 200 if is_well else 503)

    @api.get("/metrics", response_class=Response)
    def prometheus() -> Response:
        """Figures in Prometheus's text format."""
        return Response(figures.text(), media_type=metrics.CONTENT_TYPE, headers=_HEADERS)

    if token is not None:
        description = api.openapi()
        bearer = {"token": {"type": "http", "scheme": "bearer"}}
        description.setdefault("components", {})["securitySchemes"] = bearer
        description["security"] = [{"token": []}]
    return _Gate(api, token, figures)


class _Gate:
    """Checks the caller before any route, sends refusals, and counts the requests."""

    def __init__(self, app: ASGIApp, token: str | None, figures: metrics.Metrics) -> None:
        self._app = app
        self._token = token
        self._figures = figures

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()
        route = scope["path"] if scope["path"] in _ROUTES else "other"

        async def counted(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._figures.observe(route, message["status"], time.perf_counter() - started)
            await send(message)

        headers = Headers(scope=scope)
        try:
            guard.check_caller(headers, self._token)
            if route != "/health":
                guard.check_token(headers, self._token)
        except Refusal as refusal:
            await _refused(refusal)(scope, receive, counted)
        else:
            await self._app(scope, receive, counted)


class _Queue:
    """Requests that wait for the same threads. One too many is refused at once."""

    def __init__(
        self, options: Options, limit: int, *, threads: int, labelled: bool = False
    ) -> None:
        self._options = options
        self._limit = limit
        self._labelled = labelled
        self._threads = ThreadPoolExecutor(threads)
        self._pending = 0  # Only the event loop's thread counts.

    async def respond(self, request: Request, work: Callable[[Body], list[Fields]]) -> Response:
        self._pending += 1
        try:
            guard.check_json(request.headers)
            if self._pending > self._limit:
                raise Refusal(503, "the server is overloaded: try again")
            data = await _body_of(request)
            return await asyncio.wrap_future(self._threads.submit(self._work, data, work))
        except Refusal as refusal:
            return _refused(refusal)
        finally:
            self._pending -= 1

    def _work(self, data: bytes, work: Callable[[Body], list[Fields]]) -> Response:
        body = read_body(data, self._options, labelled=self._labelled)
        try:
            results = work(body)
        except OSError as error:
            raise Refusal(503, f"the server cannot write: {error.strerror or error}") from None
        except (InputError, ImportError) as error:
            raise Refusal(500, error) from None
        return _json(results if body.is_list else results[0])


async def _body_of(request: Request) -> bytes:
    too_large = Refusal(413, f"the body is larger than {MAX_BODY >> 20} MiB, the limit")
    if int(request.headers.get("content-length", 0)) > MAX_BODY:
        raise too_large
    data = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for piece in request.stream():
                data += piece
                if len(data) > MAX_BODY:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise Refusal(408, f"the body did not arrive within {BODY_SECONDS:g} seconds") from None
    return bytes(data)


async def _routing_error(request: Request, error: Any) -> Response:
    cause = f"{error.detail.lower()}: /openapi.json describes the routes"
    response = _refused(Refusal(error.status_code, cause))
    response.headers.update(error.headers or {})
    return response


def _refused(refusal: Refusal) -> Response:
    return _json({"error": str(refusal)}, refusal.status)


def _json(value: Any, status: int = 200) -> Response:
    headers = _HEADERS | _STATUS_HEADERS.get(status, {})
    return Response(json_line(value) + "\n", status, headers, "application/json")
