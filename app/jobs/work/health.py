"""A worker's two health checks. They are all that it serves, so it needs no web framework."""

import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from mixergan.runtime.driver import gpus_lost

from ... import process
from .. import JobHost


def serve_health(jobs: JobHost, host: str, port: int) -> None:
    """Answers in the background, for as long as the process lives."""
    checks = {
        "/healthz": jobs.is_alive,
        "/readyz": lambda: jobs.is_working() and not gpus_lost.done(),
    }

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            if check := checks.get(self.path):
                self.send_response_only(
                    HTTPStatus.OK if check() else HTTPStatus.SERVICE_UNAVAILABLE
                )
            else:
                self.send_response_only(HTTPStatus.NOT_FOUND)
            self.end_headers()

        def log_message(self, *_: object) -> None:
            """Silent: the base class writes plain text into the JSON log."""

    class Server(ThreadingTCPServer):  # http.server's own would look its name up in the DNS
        address_family = process.address_family(host)
        allow_reuse_address = daemon_threads = True

    server = Server((host, port), Handler)
    threading.Thread(target=server.serve_forever, name="health", daemon=True).start()
