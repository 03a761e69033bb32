"""Who may ask what."""

import hmac
from dataclasses import dataclass
from urllib.parse import urlsplit

from ebbwatch.streams.serving.lookups.owners import is_loopback
from ebbwatch.streams.settings.serving import WebOptions


class Refusal(Exception):
    """Becomes an answer with this status, and `{"error": message}`."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Access:
    address: str  # that the server listens on
    options: WebOptions

    @property
    def is_private(self) -> bool:
        """Only this machine can ask. A URL that names another host means that a proxy lets others in."""
        return is_loopback(self.address) and (not self.options.web_url or is_loopback(self._own_host))

    def check_host(self, header: str) -> None:
        """A web page can reach loopback through a name of its own, which its requests then carry."""
        try:
            host = urlsplit(f"//{header}").hostname
        except ValueError:
            host = None
        if is_loopback(self.address) and not (is_loopback(host) or (host and host == self._own_host)):
            raise Refusal(403, "this worker answers only to localhost. Behind a proxy, give it --web-url.")

    def check_subscriber_data(self, authorization: str) -> None:
        if token := self.options.web_token:
            scheme, _, given = authorization.partition(" ")
            expected = token.get_secret_value().encode()
            if scheme.lower() != "bearer" or not hmac.compare_digest(given.encode(errors="replace"), expected):
                raise Refusal(401, "subscriber data needs the header `Authorization: Bearer TOKEN`")
        elif not self.is_private:
            raise Refusal(403, NO_TOKEN)

    @property
    def _own_host(self) -> str | None:
        return urlsplit(self.options.web_url or "").hostname


NO_TOKEN = "beyond loopback, subscriber data needs a token: start the workers with EBBWATCH_WEB_TOKEN"
