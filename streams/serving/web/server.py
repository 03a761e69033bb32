"""What a worker does beside its agents: it serves the web port, and keeps the copy in Redis."""

import logging
import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from ipaddress import ip_address

from aiohttp import web

from ebbwatch.models.errors import EbbwatchError, InputError
from ebbwatch.streams.serving.lookups.finder import opened_finder
from ebbwatch.streams.serving.lookups.mirror import Mirror
from ebbwatch.streams.serving.lookups.owners import keep_posted
from ebbwatch.streams.serving.web.access import NO_TOKEN, Access
from ebbwatch.streams.serving.web.api import Api
from ebbwatch.streams.serving.web.health import Health
from ebbwatch.streams.serving.web.metrics import Metrics
from ebbwatch.streams.serving.web.routes import application
from ebbwatch.streams.settings.serving import DEFAULT_WEB_PORT, WebOptions
from ebbwatch.streams.tasks import alongside
from ebbwatch.streams.worker.context import WorkerContext

log = logging.getLogger(__name__)

_FINISH_SECONDS = 0.25  # for requests that are under way when the worker stops


@asynccontextmanager
async def serving(context: WorkerContext) -> AsyncIterator[None]:
    settings, namespace, health = context.settings, context.namespace, Health(context)
    with listening_socket(settings) as listener:
        address, port = listener.getsockname()[:2]
        access, url = Access(address, settings), settings.web_url or url_of(address, port)
        async with opened_finder(settings, namespace, context.tables) as finder:
            mirror = Mirror(context, finder.store, health.is_behind) if finder.store else None
            metrics = Metrics(health, mirror)
            context.observers.append(metrics.observe)
            async with (
                _site(application(access, Api(health, finder), health, metrics), listener),
                alongside(
                    health.probe.run(),
                    keep_posted(namespace, {service: table.shards for service, table in context.tables.items()}, url),
                    *([mirror.run()] if mirror else []),
                ),
            ):
                log.info("dashboard, API and metrics at %s", url)
                if not access.is_private and not settings.web_token:
                    log.warning(NO_TOKEN)
                yield


def listening_socket(options: WebOptions) -> socket.socket:
    """With no port given, several workers can share a machine."""
    host, port = options.web_host.strip("[]"), options.web_port
    try:
        family, *_, (address, *_) = min(socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM))  # IPv4 first
    except (OSError, UnicodeError):
        raise InputError(f"--web-host: {host!r} is not an address or a known name") from None
    if port is None:
        with suppress(OSError):
            return socket.create_server((address, DEFAULT_WEB_PORT), family=family)
    try:
        return socket.create_server((address, port or 0), family=family)
    except OSError as error:
        raise EbbwatchError(
            f"cannot listen on {host}, port {port or 0}: {os.strerror(error.errno or 0).lower()}. "
            "Give another --web-port or --web-host."
        ) from None


def url_of(address: str, port: int) -> str:
    """A worker that listens on every address is reached by its machine's name."""
    host = socket.gethostname() if ip_address(address).is_unspecified else address
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@asynccontextmanager
async def _site(app: web.Application, listener: socket.socket) -> AsyncIterator[None]:
    """No request is logged: their paths hold subscribers' ids."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=_FINISH_SECONDS)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        yield
    finally:
        await runner.cleanup()
