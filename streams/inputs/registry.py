"""Reads records' values, as JSON or by the schema that a registry has under the id in their first five bytes."""

import logging
import ssl
import time
from base64 import b64encode
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import numpy as np
import orjson

from ebbwatch.models.errors import InputError
from ebbwatch.models.events.causes import Cause
from ebbwatch.models.events.text import Text
from ebbwatch.streams.codecs.avro_records import read_avro
from ebbwatch.streams.codecs.avro_schema import AvroSchema
from ebbwatch.streams.codecs.connect import json_paths, read_json
from ebbwatch.streams.codecs.json_records import REGISTRY_PREFIX, Scanned, merged
from ebbwatch.streams.kafka.errors import BrokerError
from ebbwatch.streams.settings.registry import RegistryOptions

log = logging.getLogger(__name__)

NO_SCHEMA = -1
_TIMEOUT_SECONDS = 10
_ASK_AGAIN_SECONDS = 10  # for an id that the registry did not have
_SCHEMA_NOT_FOUND = 40403


class RegistryDown(BrokerError):
    """The registry gave no verdict on a schema. The records wait, as they do while Kafka cannot be reached."""


def without_login(url: str) -> str:
    """The URL as it may be stored and shown."""
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def schema_ids(values: Text) -> np.ndarray:
    """The id in each value's prefix, or `NO_SCHEMA`."""
    ids = np.full(len(values), NO_SCHEMA)
    rows = np.flatnonzero(values.sizes() >= REGISTRY_PREFIX)
    rows = rows[values.data[values.starts[rows]] == 0]
    ids[rows] = Text(values.data, values.starts[rows] + 1, values.starts[rows] + REGISTRY_PREFIX).joined().view(">u4")
    return ids


class Registry:
    """Speaks the REST API of Confluent's Schema Registry. With no `url`, every value is read as JSON."""

    def __init__(self, url: str | None, options: RegistryOptions) -> None:
        self.url, self._options = url, options
        self._schemas: dict[int, AvroSchema | None] = {NO_SCHEMA: None}  # None is for JSON
        self._unreadable: dict[int, float] = {}  # when the registry was asked

    async def fetch(self, values: Text) -> None:
        """Gets the schemas that `read` needs for these values, or raises `RegistryDown`."""
        for number in _distinct(schema_ids(values)) if self.url else ():
            if number not in self._schemas and time.time() - self._unreadable.get(number, 0) > _ASK_AGAIN_SECONDS:
                try:
                    self._schemas[number] = await self._schema(number)
                except ValueError as error:
                    log.warning("records of schema %d cannot be read: %s", number, error)
                    self._unreadable[number] = time.time()

    def read(self, values: Text, keys: Mapping[str, str]) -> Scanned:
        if not self.url:
            return read_json(values, keys)
        ids, parts = schema_ids(values), []
        for number in self._schemas.keys() & _distinct(ids):
            own = values.take(rows := np.flatnonzero(ids == number))
            if schema := self._schemas[number]:
                parts.append((rows, read_avro(schema, Text(own.data, own.starts + REGISTRY_PREFIX, own.ends), keys)))
            else:
                parts.append((rows, read_json(own, keys)))
        empty = Text(np.zeros(8, np.uint8), *np.zeros((2, len(values)), np.int64))
        return merged(Scanned(dict.fromkeys(keys, empty), np.full(len(values), Cause.UNKNOWN_SCHEMA, np.uint8)), parts)

    def avro_rows(self, values: Text) -> list[tuple[np.ndarray, AvroSchema]]:
        """Each Avro schema that has been fetched for these values, with its rows."""
        ids = schema_ids(values)
        return [(np.flatnonzero(ids == each), schema) for each in _distinct(ids) if (schema := self._schemas.get(each))]

    def paths(self, values: Text) -> list[str]:
        """The dotted keys that any of these values has."""
        found = [schema.paths() for _, schema in self.avro_rows(values)]
        found += [json_paths(values[row]) for row in range(len(values))]
        return list(dict.fromkeys(path for paths in found for path in paths))

    async def _schema(self, number: int) -> AvroSchema | None:
        entry = await self._get(f"schemas/ids/{number}")
        if (kind := entry.get("schemaType") or "AVRO") == "JSON":
            return None
        if kind != "AVRO":
            raise ValueError(f"its type is {kind}, and only Avro and JSON are read")
        *references, definition = await self._definitions(entry, set())
        return AvroSchema(definition, references)

    async def _definitions(self, entry: dict[str, Any], seen: set[str]) -> list[Any]:
        """An entry's schema, after those that it refers to."""
        found = []
        for reference in entry.get("references") or []:
            path = f"subjects/{quote(reference['subject'], safe='')}/versions/{int(reference['version'])}"
            if path not in seen:
                seen.add(path)
                found += await self._definitions(await self._get(f"{path}?deleted=true"), seen)
        return [*found, orjson.loads(entry["schema"])]

    async def _get(self, path: str) -> dict[str, Any]:
        """Raises `ValueError` only where the registry itself says that it has no such schema."""
        import aiohttp

        try:
            async with (
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_TIMEOUT_SECONDS), headers=self._login()) as web,
                web.get(f"{self.url}/{path}", ssl=self._tls(), allow_redirects=False) as answer,
            ):
                if answer.status not in (200, 404):
                    login = ". Check schema_registry_username and its password" if answer.status in (401, 403) else ""
                    raise RegistryDown(f"the schema registry at {self.url} answers {answer.status}{login}")
                entry = await answer.json(content_type=None)
        except (aiohttp.ClientError, TimeoutError) as error:
            raise RegistryDown(f"cannot reach the schema registry at {self.url}: {error or 'no answer'}") from None
        except ValueError:
            entry = None
        if isinstance(entry, dict) and isinstance(entry.get("schema"), str):
            return entry
        if isinstance(entry, dict) and entry.get("error_code") == _SCHEMA_NOT_FOUND:
            raise ValueError("the registry does not have it")
        raise RegistryDown(f"{self.url} does not answer {path} as a schema registry does")

    def _login(self) -> dict[str, str]:
        """From the settings, or from the URL as this process was given it."""
        options, given = self._options, urlsplit(self._options.schema_registry or "")
        if options.schema_registry and without_login(options.schema_registry) != self.url:
            return {}  # that login is for another registry
        if not (username := options.schema_registry_username or unquote(given.username or "")):
            return {}
        secret = options.schema_registry_password
        password = secret.get_secret_value() if secret else unquote(given.password or "")
        return {"Authorization": "Basic " + b64encode(f"{username}:{password}".encode()).decode()}

    def _tls(self) -> ssl.SSLContext | bool:
        if (authorities := self._options.schema_registry_ca_location) is None:
            return True
        try:
            return ssl.create_default_context(cafile=authorities)
        except OSError as error:
            raise InputError(f"cannot use {authorities} as schema_registry_ca_location: {error}") from None


def _distinct(ids: np.ndarray) -> list[int]:
    """Ids come in long runs, so only the first of each run is looked at."""
    return np.unique(ids[np.diff(ids, prepend=NO_SCHEMA - 1) != 0]).tolist()
