"""Settings for reaching a schema registry."""

from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, SecretStr, field_validator

from ebbwatch.models.options import FILE_ONLY


class RegistryOptions(BaseModel):
    schema_registry: str | None = Field(
        default=None, title="URL", description="The schema registry by which Avro records are read."
    )
    schema_registry_username: str | None = Field(default=None, title="NAME", description="The registry's login name.")
    schema_registry_password: Annotated[SecretStr | None, FILE_ONLY] = Field(
        default=None, description="The registry's password, or the secret of an API key."
    )
    schema_registry_ca_location: Path | None = Field(
        default=None, description="PEM file of the authorities to trust for the registry. Default: the system's."
    )

    @field_validator("schema_registry")
    @classmethod
    def _is_web_address(cls, url: str | None) -> str | None:
        if url is not None and (urlsplit(url).scheme not in ("http", "https") or not urlsplit(url).hostname):
            raise ValueError("give a URL that starts with https:// or http://")
        return url and url.rstrip("/")
