"""JSON Schemas and an AsyncAPI file for the public topics.

`python -m tests.docs.schemas docs/schemas` writes them.
"""

import json
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ebbwatch.models.messages import INPUTS, OUTPUTS, Message

Json = dict[str, Any]

_TEXT = {"type": "string"}
_CLOUD_EVENT = {
    "content-type": {"const": "application/json"},
    "ce_specversion": {"const": "1.0"},
    "ce_id": _TEXT | {"description": "The value's id."},
    "ce_source": _TEXT | {"pattern": "^/ebbwatch/[^/]+/(vod|prepaid)$", "description": "Namespace and service."},
    "ce_type": _TEXT | {"pattern": r"^ebbwatch\.[a-z-]+(\.[a-z_]+)?$"},
    "ce_subject": _TEXT | {"description": "The subscriber's id."},
    "ce_time": _TEXT | {"format": "date-time", "description": "When it was sent."},
}
_DEAD_LETTER = {
    "cause": _TEXT | {"description": "Why the record was rejected, in words."},
    "size": _TEXT | {"description": "The original value's bytes. More than the value has, if it was cut."},
    **{f"origin_{part}": _TEXT for part in ("topic", "partition", "offset", "timestamp", "file", "line")},
}


def schema_files() -> dict[str, str]:
    documents = {f"{name}.schema.json": _schema(kinds) for name, kinds in (INPUTS | OUTPUTS).items()}
    documents["asyncapi.json"] = _asyncapi()
    return {name: json.dumps(document, indent=2) + "\n" for name, document in documents.items()}


def _schema(kinds: list[type[Message]]) -> Json:
    """Draft 7, which is what AsyncAPI reads."""
    first, *others = (kind.model_json_schema() for kind in kinds)
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        **({"oneOf": [first, *others]} if others else first),
    }


def _asyncapi() -> Json:
    cloud_event = {"$ref": "#/components/schemas/CloudEventHeaders"}
    keyed = {"kafka": {"key": _TEXT | {"description": "The subscriber's id."}}}
    messages = {
        **{name: _message(name, kinds) for name, kinds in INPUTS.items()},
        **{
            name: _message(name, kinds) | {"headers": cloud_event, "bindings": keyed} for name, kinds in OUTPUTS.items()
        },
        "dead-letters": {
            "name": "DeadLetter",
            "summary": "A rejected record's key and value, byte for byte.",
            "contentType": "application/octet-stream",
            "headers": {"type": "object", "properties": _DEAD_LETTER, "required": ["cause", "size"]},
        },
    }
    namespace = {"namespace": {"description": "The prefix of every topic.", "default": "ebbwatch"}}
    headers = {"type": "object", "properties": _CLOUD_EVENT, "required": [*_CLOUD_EVENT]}
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "Ebbwatch",
            "version": version("ebbwatch"),
            "description": "Outputs are written in transactions: read with isolation.level=read_committed.",
        },
        "defaultContentType": "application/json",
        "servers": {"kafka": {"host": "127.0.0.1:9092", "protocol": "kafka"}},
        "channels": {
            name: {
                "address": f"{{namespace}}.{name}",
                "parameters": namespace,
                "messages": {each["name"]: each},
            }
            for name, each in messages.items()
        },
        "operations": {
            name: {
                "action": "receive" if name in INPUTS else "send",
                "channel": {"$ref": f"#/channels/{name}"},
            }
            for name in messages
        },
        "components": {"schemas": {"CloudEventHeaders": headers}},
    }


def _message(name: str, kinds: list[type[Message]]) -> Json:
    return {
        "name": "Or".join(kind.__name__ for kind in kinds),
        "summary": " Or: ".join(str(kind.__doc__) for kind in kinds),
        "payload": {"$ref": f"./{name}.schema.json"},
    }


if __name__ == "__main__":
    for file_name, text in schema_files().items():
        Path(sys.argv[1], file_name).write_text(text, "utf-8")
