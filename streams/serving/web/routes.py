"""All that the web port serves. Faust's own web server, which would show whole tables, stays off."""

import asyncio
import logging
from pathlib import Path
from typing import Any

import orjson
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from prometheus_client import CONTENT_TYPE_LATEST

from ebbwatch.models.errors import EbbwatchError
from ebbwatch.streams.results.report.page import STATIC, chart_library
from ebbwatch.streams.serving.web.access import Access, Refusal
from ebbwatch.streams.serving.web.api import Answer, Api
from ebbwatch.streams.serving.web.health import Health
from ebbwatch.streams.serving.web.metrics import Metrics

log = logging.getLogger(__name__)

_OWN_STATIC = Path(__file__).with_name("static")
_ANSWER_SECONDS = 60
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "connect-src 'self'; img-src data: blob:; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}


def application(access: Access, api: Api, health: Health, metrics: Metrics) -> web.Application:
    async def alive(_: web.Request) -> dict[str, Any]:
        return {"alive": True}

    async def ready(_: web.Request) -> dict[str, Any]:
        if reason := health.why_not_ready():
            raise Refusal(503, reason)
        return {"ready": True}

    async def scrape(_: web.Request) -> web.Response:
        return web.Response(body=metrics.text(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    def guarded(answer: Answer) -> Answer:
        async def checked(request: web.Request) -> Any:
            access.check_subscriber_data(request.headers.get("Authorization", ""))
            return await answer(request)

        return checked

    answers = {"/healthz": alive, "/readyz": ready, **api.totals()}
    answers |= {path: guarded(answer) for path, answer in api.subscriber_data().items()}
    files = [chart_library(), STATIC / "charts.js", STATIC / "report.css", *_OWN_STATIC.iterdir()]
    app = web.Application(middlewares=[_gate(access)])
    app.add_routes([web.get(path, _as_json(answer)) for path, answer in answers.items()])
    app.add_routes([web.get(f"/static/{file.name}", _as_file(file)) for file in files])
    app.add_routes([web.get("/", _as_file(_OWN_STATIC / "index.html")), web.get("/metrics", scrape)])
    return app


def _gate(access: Access) -> Middleware:
    @web.middleware
    async def gate(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            access.check_host(request.headers.get("Host", "localhost"))
            async with asyncio.timeout(_ANSWER_SECONDS):
                response = await handler(request)
        except (Refusal, web.HTTPException) as refusal:
            response = _json({"error": str(refusal)}, refusal.status)
        except (EbbwatchError, TimeoutError) as error:
            response = _json({"error": str(error) or f"no answer within {_ANSWER_SECONDS} s"}, 503)
        except Exception:
            log.exception("a request has failed")
            response = _json({"error": "the request has failed; the worker's log says why"}, 500)
        response.headers.update(_HEADERS | ({"WWW-Authenticate": "Bearer"} if response.status == 401 else {}))
        return response

    return gate


def _as_json(answer: Answer) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        return _json(await answer(request), 200)

    return handle


def _as_file(path: Path) -> Handler:
    async def handle(_: web.Request) -> web.FileResponse:
        return web.FileResponse(path, headers={"Cache-Control": "no-cache"})

    return handle


def _json(value: Any, status: int) -> web.Response:
    headers = {"Content-Type": "application/json", "Cache-Control": "no-store"}
    return web.Response(body=orjson.dumps(value, option=orjson.OPT_NON_STR_KEYS), status=status, headers=headers)
