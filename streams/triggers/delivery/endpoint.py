"""One signed request to the user's endpoint, and what its answer means."""

import base64
import hmac
import os
import string
import time
from email.utils import parsedate_to_datetime
from typing import NamedTuple
from urllib.parse import quote, urlsplit

import aiohttp

from ebbwatch.models.errors import InputError
from ebbwatch.streams.settings.delivery import DeliveryOptions, signing_key

TIMEOUT_SECONDS = 30
_LONGEST_RETRY_AFTER = 3600
_TRY_AGAIN = {401, 403, 407, 408, 409, 425, 429}  # a bad login, or a busy endpoint: no fault of the message
_PLAIN = string.punctuation.replace("%", "")


class Reply(NamedTuple):
    status: int | None  # None if none came
    text: str  # for the log. It never quotes the URL or the endpoint.
    retry_after: float = 0  # seconds

    @property
    def is_accepted(self) -> bool:
        return self.status is not None and 200 <= self.status < 300

    @property
    def is_refused(self) -> bool:
        """For good. So is a redirect, which would take a subscriber's data elsewhere."""
        return self.status is not None and 300 <= self.status < 500 and self.status not in _TRY_AGAIN


class Endpoint:
    def __init__(self, options: DeliveryOptions) -> None:
        if not options.webhook_url:
            raise InputError("give the endpoint as --webhook-url")
        if not options.webhook_secret:
            raise InputError("set EBBWATCH_WEBHOOK_SECRET to whsec_ and the output of `openssl rand -base64 32`")
        self._url, self._key = options.webhook_url.get_secret_value(), signing_key(options.webhook_secret)
        self.host = urlsplit(self._url).netloc
        token = options.webhook_token
        self._login = {"Authorization": f"Bearer {token.get_secret_value()}"} if token else {}

    async def post(self, http: aiohttp.ClientSession, message_id: str, body: bytes) -> Reply:
        headers = self._signed(message_id, body) | self._login
        try:
            async with http.post(self._url, data=body, headers=headers, allow_redirects=False) as response:
                return Reply(
                    response.status, f"status {response.status}", _seconds(response.headers.get("Retry-After"))
                )
        except TimeoutError:
            return Reply(None, f"no answer in {TIMEOUT_SECONDS} s")
        except aiohttp.ClientSSLError:
            return Reply(None, "TLS failed, or its certificate is not trusted")
        except (aiohttp.ClientError, OSError) as error:
            number = getattr(error, "errno", None) or 0
            return Reply(None, os.strerror(number).lower() if number > 0 else type(error).__name__)

    def _signed(self, message_id: str, body: bytes) -> dict[str, str]:
        """By Standard Webhooks. An id holds a subscriber's id, which may be any text, so it is percent-encoded."""
        key = quote(message_id, safe=_PLAIN)
        webhook_id, now = key.replace(".", "%2E"), str(int(time.time()))  # a full stop separates what is signed
        signature = hmac.digest(self._key, f"{webhook_id}.{now}.".encode() + body, "sha256")
        return {
            "Content-Type": "application/json",
            "User-Agent": "ebbwatch",
            "Idempotency-Key": key,
            "webhook-id": webhook_id,
            "webhook-timestamp": now,
            "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
        }


def _seconds(retry_after: str | None) -> float:
    """The header is a number of seconds, or a date."""
    if not retry_after:
        return 0
    try:
        now = time.time()
        until = now + int(retry_after) if retry_after.isdecimal() else parsedate_to_datetime(retry_after).timestamp()
    except (ValueError, OverflowError):
        return 0
    return min(max(until - now, 0), _LONGEST_RETRY_AFTER)
