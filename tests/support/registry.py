"""A real schema registry on loopback, and a front that gives any registry TLS and a login."""

import io
import json
import ssl
import tarfile
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import fastavro
import trustme

from tests.support.servers import HOST, SMALL_JVM, Server, free_port, maven_jars

POM = Path(__file__).with_name("registry.pom.xml")
USER, PASSWORD = "ebbwatch", "registry-s3cret/Lm2"


def avro_values(schema_id, schema, records):
    """As a registry's serializer writes them: a zero byte, the schema's id, and the record."""
    parsed, values = fastavro.parse_schema(schema), []
    for record in records:
        fastavro.schemaless_writer(out := io.BytesIO(), parsed, record)
        values.append(b"\0" + schema_id.to_bytes(4) + out.getvalue())
    return values


class RealRegistry:
    def __init__(self, folder):
        [archive] = Path(maven_jars(POM)).parent.glob("*.tar.gz")
        with tarfile.open(archive) as packed:
            packed.extractall(folder, filter="data")
        [jar], port = folder.glob("*-runner.jar"), free_port()
        self.url = f"http://{HOST}:{port}/apis/ccompat/v6"
        options = [f"-Dquarkus.http.host={HOST}", f"-Dquarkus.http.port={port}"]
        self._server = Server(["java", *SMALL_JVM, *options, "-jar", jar], folder / "registry.log", "Listening on")

    def __enter__(self):
        self._server.launch()
        self._server.wait_until_ready()
        return self

    def __exit__(self, *_):
        self._server.kill()

    def answer(self, path, body=None):
        request = Request(self.url + path, body, {"Content-Type": "application/vnd.schemaregistry.v1+json"})
        try:
            with build_opener(ProxyHandler({})).open(request, timeout=120) as answer:
                return answer.status, answer.read()
        except HTTPError as error:
            return error.code, error.read()

    def register(self, subject, schema, **more):
        """Returns the schema's id."""
        entry = json.dumps({"schema": json.dumps(schema), **more}).encode()
        status, body = self.answer(f"/subjects/{subject}/versions", entry)
        assert status == 200, body
        return json.loads(body)["id"]


def answers_with(*schemas):
    """Stands in for a registry that has these schemas under the ids 1, 2 and so on."""
    entries = {f"/schemas/ids/{at}": json.dumps({"schema": json.dumps(each)}) for at, each in enumerate(schemas, 1)}
    return lambda path: (200, entries[path].encode()) if path in entries else (404, b'{"error_code": 40403}')


class RegistryFront:
    """Passes on what `answer(path)` gives, over TLS and to those who log in. `answer` may be replaced."""

    def __init__(self, folder, answer):
        self.answer, self.ca_location = answer, folder / "registry-ca.pem"
        authority, context, front = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), self
        authority.cert_pem.write_to_path(self.ca_location)
        authority.issue_cert(HOST).configure_cert(context)

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                is_known = self.headers["Authorization"] == "Basic " + b64encode(f"{USER}:{PASSWORD}".encode()).decode()
                status, body = front.answer(self.path) if is_known else (401, b"")
                self.send_response(status)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer((HOST, 0), Handler)
        self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.url = f"https://{HOST}:{self._server.server_port}"

    @property
    def settings(self):
        return {
            "schema_registry": self.url,
            "schema_registry_username": USER,
            "schema_registry_password": PASSWORD,
            "schema_registry_ca_location": str(self.ca_location),
        }

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
