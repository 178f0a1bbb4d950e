"""uvicorn's HTTP connection, with time limits for callers that stop sending or stop reading."""

import asyncio
import re
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from .admission import ByteBudget
from .uploads import MIN_TRANSFER_RATE

H2C = re.compile(rb"\r\nupgrade: *h2c\b", re.IGNORECASE)
TIMEOUT_WHEN_STOPPING = 3  # seconds for which a caller that reads nothing can delay SIGTERM


class HttpConnection(HttpToolsProtocol):
    """Gives a caller `timeout` seconds to send its headers, or to go on reading its answer."""

    _header_timer: asyncio.TimerHandle  # also covers the rest of a body that has been refused
    _reader_timer: asyncio.TimerHandle

    def __init__(self, *, timeout: float, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._timeout = self._seconds_to_read = timeout
        self._budget: ByteBudget = self.app_state["byte_budget"]
        self._counted = 0  # this connection's share of the budget's unread bytes

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._header_timer = self.loop.call_later(self._timeout, transport.close)
        self._reader_timer = self.loop.call_later(1, self._check_reader, 0)

    def connection_lost(self, exc: Exception | None) -> None:
        self._header_timer.cancel()
        self._reader_timer.cancel()
        self._count_unread(0)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        # Java's client offers HTTP/2 in this way, and the parser then takes it to have no body.
        if not self._header_timer.cancelled():
            head, blank, body = data.partition(b"\r\n\r\n")
            data = H2C.sub(b"", head) + blank + body
        super().data_received(data)

    def on_headers_complete(self) -> None:
        self._header_timer.cancel()
        super().on_headers_complete()

    def on_response_complete(self) -> None:
        if not self.pipeline:
            self._header_timer = self.loop.call_later(self._timeout, self.transport.close)
        super().on_response_complete()

    def pause_writing(self) -> None:
        self._count_unread(self.transport.get_write_buffer_size())
        super().pause_writing()

    def resume_writing(self) -> None:
        self._count_unread(0)
        self._seconds_to_read = self._timeout
        super().resume_writing()

    def shutdown(self) -> None:
        self._timeout = min(self._timeout, TIMEOUT_WHEN_STOPPING)
        super().shutdown()

    def _count_unread(self, count: int) -> None:
        self._budget.unread += count - self._counted
        self._counted = count

    def _check_reader(self, unsent_before: int) -> None:
        """Runs each second, and disconnects a caller that reads at under MIN_TRANSFER_RATE."""
        unsent = self.transport.get_write_buffer_size()
        earned = (
            max(0, unsent_before - unsent) / MIN_TRANSFER_RATE if unsent_before else self._timeout
        )
        self._seconds_to_read = min(self._timeout, self._seconds_to_read + earned - 1)
        if unsent and unsent_before and self._seconds_to_read <= 0:
            self.transport.abort()  # `close` would wait for the rest to be read
        else:
            self._reader_timer = self.loop.call_later(1, self._check_reader, unsent)
