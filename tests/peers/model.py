"""A scripted model that answers at once over HTTP, and keeps the requests that it was sent."""

import contextlib
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from replies import Reply


class Model(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script: list[Reply] = []
        self.requests: list[bytes] = []

    def play(self, script: list[Reply]) -> None:
        self.script, self.requests = list(script), []


class _Handler(BaseHTTPRequestHandler):
    server: Model
    protocol_version = "HTTP/1.1"
    # With Nagle's algorithm or a response in two writes, a call can wait 40 ms for an ACK.
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        self.server.requests.append(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.script:
            self._respond("200 OK", self.server.script.pop(0))
        else:
            self._respond("400 Bad Request", Reply("text/plain", b"The script has ended."))

    def do_GET(self) -> None:
        self._respond("404 Not Found", Reply("text/plain", b""))

    def _respond(self, status: str, reply: Reply) -> None:
        head = f"HTTP/1.1 {status}\r\nContent-Type: {reply.content_type}\r\nContent-Length: {len(reply.body)}\r\n\r\n"
        self.wfile.write(head.encode() + reply.body)

    def handle(self) -> None:
        # A tool may exit without closing its connection.
        with contextlib.suppress(ConnectionError):
            super().handle()


@contextlib.contextmanager
def serving() -> Iterator[Model]:
    with Model() as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        try:
            yield model
        finally:
            model.shutdown()
