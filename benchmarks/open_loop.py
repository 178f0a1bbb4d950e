"""Load that arrives at a fixed rate, however slowly it is answered. `wrk` waits for each answer."""

import asyncio
import re
import time
from collections import Counter
from itertools import cycle
from urllib.parse import urlsplit

from benchmarks.load import Load

LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)


def open_loop(url: str, requests: list[bytes], rate: float, seconds: int) -> Load:
    """Each request takes an idle connection, or opens one. Late answers are not counted."""
    address, statuses, broken = urlsplit(url), Counter[int](), 0
    idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []

    async def send(request: bytes) -> None:
        nonlocal broken
        try:
            connection = idle.pop() if idle else None
            reader, writer = connection or await asyncio.open_connection(
                address.hostname, address.port
            )
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(LENGTH.findall(head)[0]))
        except (OSError, asyncio.IncompleteReadError):
            broken += 1
        else:
            statuses[int(head.split()[1])] += 1
            idle.append((reader, writer))

    async def run() -> None:
        start, turns = time.monotonic(), cycle(requests)
        sent: list[asyncio.Task[None]] = []
        while (elapsed := time.monotonic() - start) < seconds:
            due = int(rate * elapsed) - len(sent)
            sent += [asyncio.create_task(send(next(turns))) for _ in range(due)]
            await asyncio.sleep(0.01)

    asyncio.run(run())
    return Load(seconds, statuses, broken)
