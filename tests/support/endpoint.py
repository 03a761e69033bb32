"""A campaign's HTTP endpoint on loopback, which checks signatures with the Standard Webhooks library."""

import base64
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from standardwebhooks import Webhook

from tests.support.live import EBBWATCH, Worker
from tests.support.servers import HOST, free_port

SECRET = "whsec_" + base64.b64encode(b"a key for the tests, of 32 bytes").decode()


class Request(NamedTuple):
    at: float
    path: str
    headers: dict
    message: dict
    status: int


class Crm:
    """`answer(message)` gives a status, or a status and headers. It may sleep."""

    def __init__(self, answer=lambda message: 200):
        self.answer, self.port, self.requests = answer, free_port(), []
        self.url = f"http://{HOST}:{self.port}/hooks?key=in-the-url"
        self._server = None

    @property
    def accepted(self):
        return [request.message for request in self.requests if request.status == 200]

    def start(self):
        crm = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                at, body = time.monotonic(), self.rfile.read(int(self.headers["Content-Length"]))
                message = crm.verify(body, dict(self.headers))
                answer = crm.answer(message)
                status, headers = answer if isinstance(answer, tuple) else (answer, {})
                crm.requests.append(Request(at, self.path, dict(self.headers), message, status))
                self.send_response(status)
                for name, value in (headers | {"Content-Length": "0"}).items():
                    self.send_header(name, value)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer((HOST, self.port), Handler)
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def verify(self, body, headers):
        return Webhook(SECRET).verify(body, headers)

    def stop(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()
        self._server = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()


def start_deliver(live, crm, *options, program=EBBWATCH, environment=None):
    """`live` ends it with its workers."""
    command = [*program, "deliver", *live.place, "--webhook-url", crm.url, *map(str, options)]
    log = live.folder / f"{live.namespace}-deliver-{len(live.workers)}.log"
    live.workers.append(Worker(command, log, {"EBBWATCH_WEBHOOK_SECRET": SECRET} | (environment or {})))
    return live.workers[-1].wait_for_log("posting the triggers")
