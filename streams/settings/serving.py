"""Settings for look-ups: the copy in Redis, and the worker's web port."""

from typing import Annotated
from urllib.parse import SplitResult, urlsplit

from pydantic import BaseModel, Field, SecretStr, field_validator

from ebbwatch.models.options import FILE_ONLY

DEFAULT_WEB_PORT = 6066


def header_token(token: SecretStr | None) -> SecretStr | None:
    if token and not all("!" <= sign <= "~" for sign in token.get_secret_value()):
        raise ValueError("use only ASCII letters, digits and punctuation, with no spaces")
    return token or None


class RedisOptions(BaseModel):
    redis: SecretStr | None = Field(
        None,
        title="URL",
        description="Where profiles are copied: redis://HOST:PORT/DB, or rediss:// for TLS. "
        "The password goes in EBBWATCH_REDIS_PASSWORD.",
    )
    redis_password: Annotated[SecretStr | None, FILE_ONLY] = Field(None, description="The Redis password.")

    @field_validator("redis")
    @classmethod
    def _redis_url(cls, url: SecretStr | None) -> SecretStr | None:
        """A password that is cut short by an unescaped sign would be taken for a host, and logged."""
        if url:
            parts = url_parts(url.get_secret_value(), ("redis", "rediss"))
            if not parts or "@" in parts.query + parts.fragment or parts.path.strip("/0123456789"):
                raise ValueError(
                    "give it as redis://HOST:PORT/DB or rediss://HOST:PORT/DB, "
                    "with the password in EBBWATCH_REDIS_PASSWORD or percent-encoded"
                )
        return url or None


class WebOptions(BaseModel):
    web_port: int | None = Field(
        None,
        ge=0,
        le=65535,
        title="PORT",
        description=f"Port of the dashboard and API. Default: {DEFAULT_WEB_PORT}, or else any free one.",
    )
    web_host: str = Field(
        "127.0.0.1",
        min_length=1,
        title="ADDRESS",
        description="Where to listen. Beyond loopback, subscriber data needs EBBWATCH_WEB_TOKEN.",
    )
    web_url: str | None = Field(
        None, title="URL", description="How others reach this worker. Default: from its address and port."
    )
    web_token: Annotated[SecretStr | None, FILE_ONLY] = Field(
        None, description="The bearer token for subscriber data. All workers need the same one."
    )

    @field_validator("web_url")
    @classmethod
    def _web_url(cls, url: str | None) -> str | None:
        if url and (not url_parts(url, ("http", "https")) or set(url) & set("@?#")):
            raise ValueError("give it as http://HOST:PORT, with no user or password")
        return url and url.rstrip("/")

    _fits_a_header = field_validator("web_token")(header_token)


def url_parts(url: str, schemes: tuple[str, ...]) -> SplitResult | None:
    """None for a bad URL. The parser's own message would quote it."""
    try:
        parts = urlsplit(url)
        return parts if parts.scheme in schemes and parts.hostname and parts.port != 0 else None
    except ValueError:
        return None
