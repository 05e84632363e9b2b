"""A mock of the Hugging Face Hub on loopback, sufficient for the real client and for `datasets`."""

import base64
import hashlib
import json
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import PurePosixPath
from urllib.parse import parse_qs, unquote, urlsplit

TOKEN = "hf_loopback0only"
GITATTRIBUTES = b"*.parquet filter=lfs diff=lfs merge=lfs -text\n*.png filter=lfs diff=lfs merge=lfs -text\n"
_REPO = r"datasets/(?P<repo>[^/]+/[^/]+?)"
# The route NAME is served by `Hub._handle_NAME`, which takes the named groups as keywords.
_ROUTES = {
    "create": "POST /api/repos/create",
    "validate": "POST /api/validate-yaml",
    "preupload": f"POST /api/{_REPO}/preupload/main",
    "batch": f"POST /{_REPO}.git/info/lfs/objects/batch",
    "upload": "PUT /lfs/(?P<oid>.+)",
    "xet_token": f"GET /api/{_REPO}/xet-write-token/main",
    "xet_upload": "POST (?:/v1)?/(?:xorbs/.+|shards)",
    "commit": f"POST /api/{_REPO}/commit/main",
    "tag": f"POST /api/{_REPO}/tag/(?P<revision>.+)",
    "refs": f"GET /api/{_REPO}/refs",
    "info": f"GET /api/{_REPO}(?:/revision/(?P<revision>.+))?",
    "tree": f"GET /api/{_REPO}/tree/(?P<revision>[^/]+)/?(?P<directory>.*)",
    "paths": f"POST /api/{_REPO}/paths-info/(?P<revision>.+)",
    "file": f"(?:GET|HEAD) /{_REPO}/resolve/(?P<revision>[^/]+)/(?P<path>.+)",
}
_AUTHENTICATED_ROUTES = ("create", "commit", "tag")


@dataclass
class Repo:
    private: bool = False
    # Xet V2, which identifies a large file only by its Xet hash.
    xet: bool = False
    git_hash: str = "sha1"
    # The files (content by path) of each commit id, oldest first.
    commits: dict = field(default_factory=dict)
    # The commit id of each tag name.
    tags: dict = field(default_factory=dict)

    @property
    def head(self):
        return list(self.commits)[-1]

    @property
    def files(self):
        return self.commits[self.head]

    def commit(self, files):
        commit_id = self.hash_object(str(len(self.commits)).encode())
        self.commits[commit_id] = files

    def resolve(self, revision):
        return self.head if revision == "main" else self.tags.get(revision, revision)

    def hash_object(self, content):
        return hashlib.new(self.git_hash, content).hexdigest()


@dataclass
class Request:
    body: bytes
    query: dict
    headers: dict

    @property
    def json(self):
        return json.loads(self.body)


class XetHash(bytes):
    """The placeholder for a file that was uploaded in Xet chunks, which this mock does not reassemble."""


def _build_file_entry(repo, path, content):
    oid = repo.hash_object(b"blob %d\0%b" % (len(content), content))
    entry = {"type": "file", "path": path, "size": len(content), "oid": oid}
    # git stores only a pointer to a large file, so its oid says nothing about the content.
    if isinstance(content, XetHash):
        entry |= {"oid": "0" * len(oid), "xetHash": content.decode()}
    elif path.endswith(".parquet"):
        lfs = {"oid": hashlib.sha256(content).hexdigest(), "size": len(content), "pointerSize": 130}
        entry |= {"oid": "0" * len(oid), "lfs": lfs}
    return entry


def _list_entries(repo, revision):
    files = repo.commits[repo.resolve(revision)]
    directories = {path.rpartition("/")[0] for path in files} - {""}
    directory_entries = [{"type": "directory", "path": path, "oid": "0" * 40} for path in sorted(directories)]
    return directory_entries + [_build_file_entry(repo, path, content) for path, content in files.items()]


def _match_route(method, url_path):
    """Return the route name and its unquoted arguments, or (None, {})."""
    for route, pattern in _ROUTES.items():
        if match := re.fullmatch(pattern, f"{method} {url_path}"):
            return route, {name: unquote(value) for name, value in match.groupdict("main").items()}
    return None, {}


class Hub:
    """A handler returns (status, body) or (status, body, headers).

    `interceptors[route]` replaces a route's handler, which it receives as a function without arguments.
    """

    def __init__(self):
        self.url = ""
        self.repos = {}
        # The LFS objects by SHA-256.
        self.blobs = {}
        self.interceptors = {}
        # The route of every request so far.
        self.calls = []

    def add_repo(self, name, files=(), **repo_options):
        repo = Repo(**repo_options)
        repo.commit({".gitattributes": GITATTRIBUTES, **dict(files)})
        self.repos[name] = repo
        return repo

    def inject_failure(self, route, status, times=1, after_handling=False, retry_delay=0):
        """Answer the next `times` requests for `route` with `status`, and ask for `retry_delay` seconds.

        With `after_handling`, the request takes effect and only its response is lost.
        """
        statuses = [status] * times
        # The real Hub sends no Retry-After with a 429.
        headers = (
            {"RateLimit": f'"api";r=0;t={retry_delay}'}
            if status == 429
            else {"Retry-After": str(retry_delay)}
        )

        def intercept(handle_request):
            if not statuses:
                return handle_request()
            if after_handling:
                handle_request()
            return statuses.pop(), {"error": "injected failure"}, headers

        self.interceptors[route] = intercept

    def dispatch(self, method, url_path, request):
        route, arguments = _match_route(method, url_path)
        if route is None:
            return 404, {"error": "no such route"}
        self.calls.append(route)
        if route in _AUTHENTICATED_ROUTES and request.headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, {"error": "Invalid credentials"}
        if "repo" in arguments:
            repo = self.repos.get(arguments["repo"])
            if repo is None:
                return 404, {"error": "no such repository"}, {"X-Error-Code": "RepoNotFound"}
            if repo.resolve(arguments.get("revision", "main")) not in repo.commits:
                return 404, {"error": "Invalid rev id"}, {"X-Error-Code": "RevisionNotFound"}
            arguments["repo"] = repo
        handle_request = partial(getattr(self, f"_handle_{route}"), request, **arguments)
        if route in self.interceptors:
            return self.interceptors[route](handle_request)
        return handle_request()

    def _handle_create(self, request):
        name = f"{request.json['organization']}/{request.json['name']}"
        body = {"url": f"{self.url}/datasets/{name}"}
        if name in self.repos:
            return 409, body
        self.add_repo(name, private=request.json.get("visibility") == "private")
        return 200, body

    def _handle_validate(self, request):
        return 200, {}

    def _handle_preupload(self, request, repo):
        gitignore = request.json.get("gitIgnore", repo.files.get(".gitignore", b"").decode())
        large_file_mode = "xet" if repo.xet else "lfs"
        files = []
        for file in request.json["files"]:
            path = file["path"]
            upload_mode = large_file_mode if path.endswith(".parquet") else "regular"
            is_ignored = any(PurePosixPath(path).match(pattern) for pattern in gitignore.split())
            files.append({"path": path, "uploadMode": upload_mode, "shouldIgnore": is_ignored})
        return 200, {"files": files}

    def _handle_batch(self, request, repo):
        objects = request.json["objects"]
        for blob in objects:
            if blob["oid"] not in self.blobs:
                blob["actions"] = {"upload": {"href": f"{self.url}/lfs/{blob['oid']}"}}
        return 200, {"objects": objects}

    def _handle_upload(self, request, oid):
        self.blobs[oid] = request.body
        return 200, {}

    def _handle_xet_token(self, request, repo):
        return 200, {"casUrl": self.url, "accessToken": "loopback", "exp": 2**32}

    def _handle_xet_upload(self, request):
        return 200, {"was_inserted": True, "result": 1}

    def _handle_commit(self, request, repo):
        files = dict(repo.files)
        for operation in map(json.loads, request.body.splitlines()):
            kind = operation["key"]
            value = operation["value"]
            if kind == "header" and value.get("parentCommit", repo.head) != repo.head:
                return 412, {"error": "A commit has happened since."}
            if kind == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif kind == "lfsFile":
                oid = value["oid"]
                files[value["path"]] = XetHash(oid.encode()) if value["algo"] == "xet" else self.blobs[oid]
            elif kind == "deletedFile":
                del files[value["path"]]
        repo.commit(files)
        return 200, {"commitUrl": f"{self.url}/datasets/a/b/commit/{repo.head}", "commitOid": repo.head}

    def _handle_tag(self, request, repo, revision):
        if request.json["tag"] in repo.tags:
            return 409, {"error": "Tag exists"}
        repo.tags[request.json["tag"]] = repo.resolve(revision)
        return 200, {}

    def _handle_refs(self, request, repo):
        tags = []
        for name, commit_id in repo.tags.items():
            # `targetCommit` is reported to be the id of the annotated tag object, not of the commit.
            object_id = repo.hash_object(f"tag {name} {commit_id}".encode())
            tags.append({"name": name, "ref": f"refs/tags/{name}", "targetCommit": object_id})
        return 200, {"branches": [], "converts": [], "tags": tags}

    def _handle_info(self, request, repo, revision):
        name = next(name for name, candidate in self.repos.items() if candidate is repo)
        files = [
            {"rfilename": entry["path"]} for entry in _list_entries(repo, revision) if entry["type"] == "file"
        ]
        return 200, {"id": name, "sha": repo.resolve(revision), "private": repo.private, "siblings": files}

    def _handle_tree(self, request, repo, revision, directory):
        prefix = f"{directory}/" if directory else ""
        entries = [entry for entry in _list_entries(repo, revision) if entry["path"].startswith(prefix)]
        if not entries:
            return 404, {"error": "no such directory"}, {"X-Error-Code": "EntryNotFound"}
        if request.query.get("recursive", [""])[0].lower() == "true":
            return 200, entries
        return 200, [entry for entry in entries if "/" not in entry["path"].removeprefix(prefix)]

    def _handle_paths(self, request, repo, revision):
        requested_paths = parse_qs(request.body.decode())["paths"]
        return 200, [entry for entry in _list_entries(repo, revision) if entry["path"] in requested_paths]

    def _handle_file(self, request, repo, revision, path):
        commit_id = repo.resolve(revision)
        headers = {"X-Repo-Commit": commit_id}
        content = repo.commits[commit_id].get(path)
        if content is None:
            return 404, {"error": "no such file"}, headers | {"X-Error-Code": "EntryNotFound"}
        headers["ETag"] = f'"{hashlib.sha256(content).hexdigest()}"'
        if range_match := re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers.get("Range", "")):
            return 206, content[int(range_match[1]) : int(range_match[2]) + 1], headers
        return 200, content, headers


class _RequestHandler(BaseHTTPRequestHandler):
    def _serve_request(self):
        url = urlsplit(self.path)
        request_body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(request_body, parse_qs(url.query), self.headers)
        self._send_reply(*self.server.hub.dispatch(self.command, url.path, request))

    def _send_reply(self, status, body, extra_headers=None):
        content_type = "application/octet-stream"
        if not isinstance(body, bytes):
            content_type = "application/json"
            body = json.dumps(body).encode()
        headers = {"Content-Type": content_type, "Content-Length": str(len(body))} | (extra_headers or {})
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_GET = do_HEAD = do_POST = do_PUT = _serve_request

    def log_message(self, *_):
        pass


@contextmanager
def run_hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), _RequestHandler) as server:
        server.hub = Hub()
        server.hub.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.hub
        finally:
            server.shutdown()


def build_hub_environment(hub, home):
    """Return the variables that point a command at `hub` and isolate it from the user's login and cache."""
    return {
        "HF_ENDPOINT": hub.url,
        "HF_HOME": str(home),
        "HF_HUB_CACHE": str(home / "hub"),
        "HF_TOKEN": TOKEN,
        "HF_HUB_DISABLE_XET": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "HF_XET_DATA_DEFAULT_CAS_ENDPOINT": hub.url,
        "HF_XET_CACHE": str(home / "xet"),
        "HF_HUB_OFFLINE": "0",
        "NO_PROXY": "127.0.0.1",
    }
