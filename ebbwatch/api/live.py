"""Look-ups in a live namespace. Every call blocks, and none needs or disturbs the caller's event loop."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from typing import Any, Literal, Self, TypeVar

import pandas as pd

from ebbwatch.api.arguments import scratch_file, settings_from
from ebbwatch.api.results import Results
from ebbwatch.models.errors import EbbwatchError, InputError
from ebbwatch.models.events.kinds import Service
from ebbwatch.models.triggers.options import DEFAULT_WINDOW_DAYS, MOST_DAYS
from ebbwatch.models.triggers.results import CampaignResults
from ebbwatch.streams.cli.live import wait_for_workers
from ebbwatch.streams.commands.export import export_results, summary_lines
from ebbwatch.streams.results.profiles import RANKS, Ranking
from ebbwatch.streams.serving.lookups.finder import Finder, opened_finder
from ebbwatch.streams.serving.status import status_of
from ebbwatch.streams.settings import Settings
from ebbwatch.streams.store.namespace import Namespace, existing_namespace
from ebbwatch.streams.triggers.results import counted_results

T = TypeVar("T")
OneService = Literal["vod", "prepaid"] | None


def connect(broker: str | None = None, namespace: str | None = None, **settings: Any) -> "LiveNamespace":
    """Any setting, such as `redis` or `web_token`, is a keyword. Close the result, or use it in a `with` block."""
    return LiveNamespace(settings_from({"broker": broker, "namespace": namespace, **settings}))


class LiveNamespace:
    """Follows a namespace from an event loop in a thread of its own, so a look-up opens no connection."""

    def __init__(self, settings: Settings) -> None:
        self._opened: Future[tuple[Namespace, Finder]] = Future()
        self._ended: Future[None] = Future()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._follow(settings)), daemon=True)
        self._thread.start()
        self._namespace, self._finder = self._opened.result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if not self._ended.done():
            self._ended.set_result(None)
        self._thread.join()

    def profile(self, subscriber_id: str | int, service: OneService = None) -> list[dict[str, Any]]:
        """What `ebbwatch profile --json` gives: a profile for each service that knows the id."""
        return self._call(lambda: self._finder.profiles(str(subscriber_id), _services(service)))

    def riskiest(self, limit: int = 20, service: OneService = None, by: Ranking = "risk") -> pd.DataFrame:
        """By `value_at_risk` it lists the flagged: whom to call first."""
        if limit < 1 or by not in RANKS:
            raise InputError(f"limit must be 1 or more, and by {' or '.join(RANKS)}")
        return pd.DataFrame(self._call(lambda: self._finder.riskiest(limit, _services(service), by)))

    def status(self) -> dict[str, Any]:
        """What `ebbwatch status --json` gives."""
        return self._call(lambda: status_of(self._namespace))

    def campaign_results(self, window_days: int = DEFAULT_WINDOW_DAYS) -> CampaignResults:
        """What `ebbwatch triggers results` gives."""
        if not 1 <= window_days <= MOST_DAYS:
            raise InputError(f"window_days must be from 1 to {MOST_DAYS}")
        return self._call(lambda: counted_results(self._namespace, window_days))

    def export(self, timeout: float = 120) -> Results:
        """As `ebbwatch export`: waits for the workers to catch up, unless they do nothing for `timeout` seconds."""
        self._call(lambda: wait_for_workers(self._namespace, timeout))
        with scratch_file() as rejected:
            found = self._call(lambda: export_results(self._namespace, rejected))
            return Results(found, rejected.read_bytes(), "\n".join(summary_lines(found)))

    def _call(self, start: Callable[[], Coroutine[Any, Any, T]]) -> T:
        if not self._ended.done():
            with suppress(CancelledError):  # the connection ended meanwhile
                return asyncio.run_coroutine_threadsafe(start(), self._loop).result()
        raise self._ended.exception() or EbbwatchError("the connection is closed. Call ebbwatch.connect again.")

    async def _follow(self, settings: Settings) -> None:
        self._loop = asyncio.get_running_loop()
        try:
            async with existing_namespace(settings) as namespace, opened_finder(settings, namespace, {}) as finder:
                self._opened.set_result((namespace, finder))
                await asyncio.shield(asyncio.wrap_future(self._ended))
        except Exception as error:
            for waiting in (self._opened, self._ended):
                if not waiting.done():
                    waiting.set_exception(error)


def _services(service: OneService) -> list[Service]:
    if chosen := [each for each in Service if service in (None, each)]:
        return chosen
    raise InputError(f"a service is vod or prepaid, not {service!r}")
