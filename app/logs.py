"""The log of a server or worker: one line for each event, with the id of its request."""

import json
import logging
import sys
from contextvars import ContextVar
from datetime import UTC, datetime

from mixergan.settings import Settings

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class Formatter(logging.Formatter):
    def __init__(self, *, structured: bool) -> None:
        super().__init__()
        self.structured = structured

    def format(self, record: logging.LogRecord) -> str:
        fields = getattr(record, "fields", {})
        if current := request_id.get():
            fields = fields | {"request_id": current}
        if not self.structured:
            pairs = (f"{key}={json.dumps(value)}" for key, value in fields.items())
            return " ".join([super().format(record), *pairs])
        moment = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        head = {"time": moment, "level": record.levelname, "message": super().format(record)}
        return json.dumps(head | fields)


def configure(settings: Settings) -> None:
    chosen = settings.log_format
    structured = chosen == "json" or (chosen == "auto" and not sys.stderr.isatty())
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter(structured=structured))
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    for package in ("mixergan", "uvicorn"):
        logging.getLogger(package).setLevel(logging.INFO)
