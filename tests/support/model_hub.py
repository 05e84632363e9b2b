"""A read-only loopback Hub that serves model files."""

import hashlib
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from huggingface_hub import constants

COMMIT = "c0ffee" * 6 + "1234"
ACCEPTED_TOKEN = "hf_accepted"


class ModelHubHandler(BaseHTTPRequestHandler):
    """Serves `server.directory` as the gated owner/kiwi and the public owner/encoder."""

    def do_GET(self):
        self.server.requests.append((self.command, self.path))
        _, _owner, repository, _resolve, _revision, filename = self.path.split("/", 5)
        authorization = self.headers["Authorization"]
        path = self.server.directory / filename
        if repository not in ("kiwi", "encoder"):
            self.send_reply(404, {"X-Error-Code": "RepoNotFound"})
        elif repository == "kiwi" and authorization != f"Bearer {ACCEPTED_TOKEN}":
            self.send_reply(403 if authorization else 401, {"X-Error-Code": "GatedRepo"})
        elif not path.is_file():
            self.send_reply(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": self.server.commit})
        else:
            body = path.read_bytes()
            self.send_reply(
                200, {"X-Repo-Commit": self.server.commit, "ETag": hashlib.sha1(body).hexdigest()}, body
            )

    do_HEAD = do_GET

    def send_reply(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    def log_message(self, *_):
        pass


@contextmanager
def serve_model_hub(model_directory, client_directory, monkeypatch):
    """Point huggingface_hub at a loopback server, with an empty cache under `client_directory`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), ModelHubHandler) as server:
        server.directory = model_directory
        server.commit = COMMIT
        server.requests = []
        endpoint = f"http://127.0.0.1:{server.server_port}"
        for name, value in {
            "ENDPOINT": endpoint,
            "HUGGINGFACE_CO_URL_TEMPLATE": endpoint + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(client_directory / "cache"),
            "HF_TOKEN_PATH": str(client_directory / "token"),
        }.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setenv("HF_TOKEN", ACCEPTED_TOKEN)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
