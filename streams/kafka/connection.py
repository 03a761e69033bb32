"""A connection to one broker, which honours the two things that aiokafka's ignores: quotas and the end of a login."""

import asyncio
import math
import time
from typing import Any

from aiokafka.conn import AIOKafkaConnection

REQUEST_SECONDS = 30

_USABLE_SHARE = 0.8  # of a login's lifetime


class Connection(AIOKafkaConnection):
    def __init__(self, host: str, port: int, **security: Any) -> None:
        super().__init__(host, port, client_id="ebbwatch", request_timeout_ms=REQUEST_SECONDS * 1000, **security)
        self._opened_at, self._expires_at = time.monotonic(), math.inf
        self.muted_until = 0.0  # a broker that throttles a client reads nothing from its connection meanwhile

    @property
    def is_usable(self) -> bool:
        """With `connections.max.reauth.ms`, a broker hangs up on any request that comes after the login has ended."""
        return self.connected() and time.monotonic() < self._expires_at

    async def send(self, request: Any, expect_response: bool = True) -> Any:
        try:
            answer = await super().send(request)
        except TimeoutError:
            self.close()
            raise
        if lifetime_ms := getattr(answer, "session_lifetime_ms", 0):
            self._expires_at = self._opened_at + _USABLE_SHARE * lifetime_ms / 1000
        if throttle_ms := getattr(answer, "throttle_time_ms", 0):
            self.muted_until = time.monotonic() + throttle_ms / 1000
        return answer

    def retire(self) -> None:
        """Close once the requests under way have had their answers."""
        if self._requests:
            asyncio.get_running_loop().call_later(REQUEST_SECONDS, self.close)
        else:
            self.close()
