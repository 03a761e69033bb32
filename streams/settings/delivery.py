"""Settings for posting triggers to an HTTP endpoint."""

import base64
import re
from typing import Annotated

from pydantic import BaseModel, Field, SecretStr, field_validator

from ebbwatch.models.options import FILE_ONLY
from ebbwatch.streams.settings.kafka import NAMESPACE_PATTERN
from ebbwatch.streams.settings.serving import header_token, url_parts

_TIME = r"([01]?\d|2[0-3]):[0-5]\d"
_FEWEST_SECRET_BYTES = 24  # as Standard Webhooks asks


class DeliveryGroupOptions(BaseModel):
    webhook_group: str = Field(
        "deliver", title="NAME", pattern=NAMESPACE_PATTERN, description="Consumer group: one for each endpoint."
    )


class DeliveryOptions(BaseModel):
    webhook_url: SecretStr | None = Field(None, title="URL", description="Where `deliver` posts triggers.")
    webhook_secret: Annotated[SecretStr | None, FILE_ONLY] = Field(
        None, description="The signing key: whsec_, and then 24 or more random bytes in base64."
    )
    webhook_token: Annotated[SecretStr | None, FILE_ONLY] = Field(
        None, description="A bearer token, if the endpoint wants one."
    )
    webhook_rate: float = Field(50, gt=0, le=100_000, description="The most requests a second.")
    quiet_hours: str | None = Field(
        None, title="HH:MM-HH:MM", description="When no trigger is posted, in the namespace's time zone."
    )

    _token_fits_a_header = field_validator("webhook_token")(header_token)

    @field_validator("webhook_url")
    @classmethod
    def _is_url(cls, url: SecretStr | None) -> SecretStr | None:
        if url and (not (parts := url_parts(url.get_secret_value(), ("http", "https"))) or "@" in parts.netloc):
            raise ValueError("give it as https://HOST/PATH, with no user or password")
        return url or None

    @field_validator("webhook_secret")
    @classmethod
    def _is_key(cls, secret: SecretStr | None) -> SecretStr | None:
        if secret and len(signing_key(secret)) < _FEWEST_SECRET_BYTES:
            raise ValueError("give whsec_ and 24 or more bytes in base64, such as `openssl rand -base64 32` prints")
        return secret or None

    @field_validator("quiet_hours")
    @classmethod
    def _is_span(cls, span: str | None) -> str | None:
        if span and not re.fullmatch(f"{_TIME}-{_TIME}", span):
            raise ValueError("give a start and an end, such as 21:00-09:00")
        return span or None


def signing_key(secret: SecretStr) -> bytes:
    """Empty if the secret is not base64."""
    try:
        return base64.b64decode(secret.get_secret_value().removeprefix("whsec_"), validate=True)
    except ValueError:
        return b""
