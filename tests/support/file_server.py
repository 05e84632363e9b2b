"""A loopback HTTP server for a directory, with failure injection.

with FileServer(directory) as server:
    server.inject_failures("model.pt", "drop", 503, "corrupt")  # for its next three requests
    download_files([RemoteFile(f"{server.url}/model.pt", path)])
"""

import re
import threading
import time
import zlib
from collections import defaultdict, deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit


class Request(NamedTuple):
    path: str
    headers: dict


class FileServer(ThreadingHTTPServer):
    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), _RequestHandler)
        self.root = Path(root)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.supports_ranges = True
        # The seconds before the response headers, and between the two halves of the body.
        self.header_delay = 0.0
        self.body_delay = 0.0
        self.max_connections = None
        # The response to a request beyond `max_connections`: a status, or "disconnect".
        self.overload_response = 503
        # The requests within `max_connections`.
        self.requests = []
        self.failures_by_name = defaultdict(deque)
        self.lock = threading.Lock()
        self.connection_count = 0
        # The requests that are waiting for their response headers, now and at the peak.
        self.pending_count = 0
        self.peak_pending_count = 0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def inject_failures(self, file_name, *failures):
        """Apply one of `failures` to each of the next requests for `file_name`.

        A failure is "drop" (disconnect after half the body), "corrupt" (change the last byte), "wrong-range"
        (answer a Range request from offset 0), a status, or a (status, headers) pair.
        """
        self.failures_by_name[file_name].extend(failures)

    def handle_error(self, request, client_address):
        """Ignore clients that disconnect."""


class _RequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        with server.lock:
            is_overloaded = server.connection_count == server.max_connections
            if not is_overloaded:
                server.connection_count += 1
        if is_overloaded:
            if server.overload_response != "disconnect":
                self._send_reply(server.overload_response, {})
            return
        try:
            self._serve_path(unquote(urlsplit(self.path).path))
        finally:
            with server.lock:
                server.connection_count -= 1

    def _serve_path(self, url_path):
        server = self.server
        path = server.root / url_path.lstrip("/")
        with server.lock:
            server.requests.append(Request(url_path, dict(self.headers)))
            failures = server.failures_by_name[path.name]
            failure = failures.popleft() if failures else None
            server.pending_count += 1
            server.peak_pending_count = max(server.peak_pending_count, server.pending_count)
        time.sleep(server.header_delay)
        with server.lock:
            server.pending_count -= 1
        if isinstance(failure, int):
            self._send_reply(failure, {})
        elif isinstance(failure, tuple):
            self._send_reply(*failure)
        elif path.is_dir():
            self._send_listing(path)
        elif path.is_file():
            self._send_file(path.read_bytes(), failure)
        else:
            self._send_reply(404, {})

    def _send_listing(self, directory):
        names = sorted(f"{entry.name}/" if entry.is_dir() else entry.name for entry in directory.iterdir())
        html = "".join(f'<a href="{name}">{name}</a>\n' for name in names)
        self._send_reply(200, {}, html.encode())

    def _send_file(self, data, failure):
        status = 200
        headers = {"ETag": f'"{zlib.crc32(data)}"'}
        range_match = re.fullmatch(r"bytes=(\d+)-", self.headers.get("Range", ""))
        is_same_version = self.headers.get("If-Range") in (None, headers["ETag"])
        if range_match and self.server.supports_ranges and is_same_version:
            start = 0 if failure == "wrong-range" else int(range_match[1])
            if start >= len(data):
                self._send_reply(416, {"Content-Range": f"bytes */{len(data)}"})
                return
            status = 206
            headers["Content-Range"] = f"bytes {start}-{len(data) - 1}/{len(data)}"
            data = data[start:]
        if failure == "corrupt":
            data = data[:-1] + bytes([data[-1] ^ 1])
        self._send_reply(status, headers, data, sent_size=len(data) // 2 if failure == "drop" else None)

    def _send_reply(self, status, headers, body=b"", sent_size=None):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        body = body[:sent_size]
        if body and self.server.body_delay:
            middle = len(body) // 2
            self.wfile.write(body[:middle])
            time.sleep(self.server.body_delay)
            body = body[middle:]
        self.wfile.write(body)

    def log_message(self, *_):
        pass
