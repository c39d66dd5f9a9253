"""The Hub's protocol on loopback, with a second origin that stores the large files."""

import hashlib
import http.server
import json
import re
import threading
from urllib.parse import parse_qs, quote, unquote, urlsplit

COMMIT = "c0" * 20
PAGE = 2


def is_large(path):
    return ".onnx" in path


def etag_of(path, data):
    return (hashlib.sha256(data) if is_large(path) else hashlib.sha1(b"blob %d\0%s" % (len(data), data))).hexdigest()


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        hub, url = self.server.hub, urlsplit(self.path)
        is_storage = self.server is hub.storage
        hub.requests.append((is_storage, self.command, unquote(url.path), dict(self.headers)))
        if is_storage:
            return self.send_file(unquote(url.path[1:]), {})
        route = re.fullmatch(r"(?:/api/models)?/([^/]+/[^/]+)/(resolve|tree)/([^/]+)/?(.*)", url.path)
        if route is None:
            return self.answer(404)
        name, verb, revision, path = map(unquote, route.groups())
        if refusal := hub.refusal(name, revision, self.headers["Authorization"]):
            return self.answer(refusal[0], {"X-Error-Code": refusal[1]})
        if name == "old/name":
            return self.answer(307, {"Location": self.path.replace(name, "own/net")})
        return (
            self.resolve(path) if verb == "resolve" else self.list(path, int(parse_qs(url.query).get("cursor", [0])[0]))
        )

    def answer(self, status, headers=(), body=b"", sent=None):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | dict(headers)).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:sent])
            self.close_connection |= sent is not None

    def resolve(self, path):
        hub = self.server.hub
        if path not in hub.files:
            return self.answer(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": COMMIT})
        etag = f'"{etag_of(path, hub.files[path])}"'
        if not is_large(path):
            return self.send_file(path, {"X-Repo-Commit": COMMIT, "ETag": f"W/{etag}"})
        linked = {"X-Repo-Commit": COMMIT, "X-Linked-Etag": etag, "X-Linked-Size": len(hub.files[path])}
        return self.answer(302, linked | {"Location": f"http://localhost:{hub.storage.server_port}/{quote(path)}"})

    def send_file(self, path, headers):
        hub = self.server.hub
        data = hub.damaged.get(path, hub.files[path])
        sent = hub.cuts.pop(path, None) if self.command == "GET" else None
        first = int(re.sub(r"\D", "", self.headers["Range"] or "0")) if hub.resumes else 0
        if first:
            headers |= {"Content-Range": f"bytes {first}-{len(data) - 1}/{len(data)}"}
        self.answer(206 if first else 200, headers, data[first:], sent)

    def list(self, folder, cursor):
        hub = self.server.hub
        entries = []
        for path, data in hub.files.items():
            large = (
                {"lfs": {"oid": etag_of(path, data), "size": len(data), "pointerSize": 130}} if is_large(path) else {}
            )
            if path.startswith(f"{folder}/".lstrip("/")):
                entries.append({"type": "file", "path": path, "size": len(data), "oid": etag_of("", data)} | large)
        if not entries:
            return self.answer(404, {"X-Error-Code": "EntryNotFound"})
        listing = (hub.next_pages or hub.endpoint) + urlsplit(self.path).path
        following = f'<{listing}?recursive=true&cursor={cursor + PAGE}>; rel="next"'
        link = {"Link": following} if cursor + PAGE < len(entries) else {}
        return self.answer(200, link, json.dumps(entries[cursor : cursor + PAGE]).encode())


class MockHub:
    """Has these files in own/net, and with the token "secret" in own/private and own/gated too."""

    def __init__(self, files):
        self.files = files
        self.damaged = {}  # What is sent in place of a file.
        self.cuts = {}  # After how many bytes a file's next download breaks off.
        self.resumes = True
        self.next_pages = None  # Another endpoint for all but the first page of a listing.
        self.requests = []
        self.front, self.storage = (http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2))
        self.endpoint = f"http://127.0.0.1:{self.front.server_port}"
        for server in (self.front, self.storage):
            server.hub = self
            threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()

    def refusal(self, name, revision, authorization):
        is_trusted = authorization == "Bearer secret"
        if name == "own/gated" and not is_trusted:
            return 401, "GatedRepo"
        if name not in ("own/net", "old/name", "own/gated") and not (name == "own/private" and is_trusted):
            return 401, "RepoNotFound"
        return None if revision in ("main", "refs/pr/1", "a/b", COMMIT) else (404, "RevisionNotFound")

    def downloads(self):
        return [
            (path, headers.get("Range"))
            for is_storage, verb, path, headers in self.requests
            if is_storage and verb == "GET"
        ]

    def close(self):
        for server in (self.front, self.storage):
            server.shutdown()
            server.server_close()
