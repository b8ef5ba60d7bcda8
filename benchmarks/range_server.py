"""A local HTTP server with range requests and added latency, which stands in for object storage."""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

LATENCY_S = 0.05


class RangeServer(ThreadingHTTPServer):
    """Serves the file at `path`. `response_sizes` has the body size of each response."""

    request_queue_size = 64

    def __init__(self, path: Path) -> None:
        super().__init__(("127.0.0.1", 0), _RangeHandler)
        self.path, self.url = path, f"http://127.0.0.1:{self.server_port}/{path.name}"
        self.response_sizes: list[int] = []


class _RangeHandler(BaseHTTPRequestHandler):
    server: RangeServer
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_GET(self) -> None:
        time.sleep(LATENCY_S)
        size = self.server.path.stat().st_size
        match = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        start, stop = (int(match[1]), min(int(match[2]) + 1, size)) if match else (0, size)
        self.send_response(206 if match else 200)
        if match:
            self.send_header("Content-Range", f"bytes {start}-{stop - 1}/{size}")
        self.send_header("Content-Length", str(stop - start))
        self.end_headers()
        body_size = stop - start if self.command == "GET" else 0
        self.server.response_sizes.append(body_size)
        with self.server.path.open("rb") as file:
            file.seek(start)
            self.wfile.write(file.read(body_size))

    do_HEAD = do_GET

    def log_message(self, *_: object) -> None:
        """Requests are not logged."""


@contextmanager
def serve_file(path: Path) -> Iterator[RangeServer]:
    with RangeServer(path) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
