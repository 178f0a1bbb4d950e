"""As much of the Hugging Face Hub's HTTP API as the real client needs to push and pull."""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN = "hf_local"


@dataclass
class Repository:
    private: bool = False
    gated: bool = False
    commits: dict = field(default_factory=dict)  # commit -> {file name: content}, oldest first

    @property
    def head(self):
        return next(reversed(self.commits), None)

    def commit(self, files):
        commit = hashlib.sha1(f"{id(self)} {len(self.commits)}".encode()).hexdigest()
        self.commits[commit] = self.commits.get(self.head, {}) | files
        return commit


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        self.server.requests.append(self.path)

    def answer(self, body, status=200, headers=(), cut=False):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(b"" if cut else body)

    def refuse(self, status, code):
        self.answer({"error": code}, status, {"X-Error-Code": code})

    @property
    def authorised(self):
        return self.headers["Authorization"] == f"Bearer {TOKEN}"

    def do_GET(self):
        if self.path == "/xet":
            token = {"casUrl": self.server.url, "accessToken": TOKEN, "exp": 2**32}
            names = "X-Xet-Cas-Url", "X-Xet-Access-Token", "X-Xet-Token-Expiration"
            return self.answer(token, headers=zip(names, token.values(), strict=True))
        pattern = r"(?:/api/models)?/([^/]+/[^/]+)/(?:revision|resolve)/([^/?]+)(?:/([^?]+))?"
        if not (match := re.match(pattern, self.path)):
            return self.refuse(404, "NotFound")
        name, revision, file = match.groups()
        repository = self.server.repositories.get(name)
        if not repository or (repository.private and not self.authorised):
            return self.refuse(401, "RepoNotFound")
        commit = repository.head if revision == "main" else revision
        if commit not in repository.commits:
            return self.refuse(404, "RevisionNotFound")
        if not file:
            files = [{"rfilename": file} for file in repository.commits[commit]]
            return self.answer({"id": name, "sha": commit, "siblings": files})
        if repository.gated:
            return self.refuse(403, "GatedRepo")
        if (content := repository.commits[commit].get(file)) is None:
            return self.refuse(404, "EntryNotFound")
        headers = {"X-Repo-Commit": commit, "ETag": f'"{hashlib.sha256(content).hexdigest()}"'}
        if file == "model.onnx" and self.server.fault == "xet":  # whose storage will not have it
            headers |= {"X-Xet-Hash": "0" * 64, "X-Xet-Refresh-Route": f"{self.server.url}/xet"}
        if file == "model.onnx" and self.server.fault == "corrupt":
            content = content[::-1]
        self.answer(content, 200, headers, cut=file == "model.onnx" and self.server.fault == "cut")

    do_HEAD = do_GET

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        lines = [json.loads(line) for line in body.splitlines()]
        if not self.authorised:
            return self.refuse(401, "Unauthorized")
        if self.path == "/api/validate-yaml":
            if "license: [" in lines[0]["content"]:
                return self.answer({"errors": [{"message": "The YAML is invalid."}]}, 400)
            return self.answer({})
        if self.path == "/api/repos/create":
            name = "{organization}/{name}".format(**lines[0])
            private = lines[0].get("private") or lines[0].get("visibility") == "private"
            self.server.repositories.setdefault(name, Repository(private))
            return self.answer({"url": f"{self.server.url}/{name}"})
        name, action = re.match(r"/api/models/([^/]+/[^/]+)/(\w+)", self.path).groups()
        if action == "preupload":
            mode = {"uploadMode": "regular", "shouldIgnore": False}
            return self.answer({"files": [file | mode for file in lines[0]["files"]]})
        files = [line["value"] for line in lines if line["key"] == "file"]
        repository = self.server.repositories[name]
        commit = repository.commit({f["path"]: base64.b64decode(f["content"]) for f in files})
        self.answer({"commitOid": commit, "commitUrl": f"{self.server.url}/{name}/commit/{commit}"})


class LocalHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories, self.requests, self.fault = {}, [], None
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def publish(self, name, folder, **options):
        repository = self.repositories.setdefault(name, Repository(**options))
        return repository.commit({path.name: path.read_bytes() for path in folder.iterdir()})

    def stop(self):
        self.shutdown()
        self.server_close()
