"""The segments that a JPEG file is made of, and the quirks in them that do the picture no harm."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

JFIF, EXIF, ICC, ADOBE = 0xE0, 0xE1, 0xE2, 0xEE
RESTART_INTERVAL, SCAN, END = 0xDD, 0xDA, 0xD9
FRAMES = {0xC0, 0xC1, 0xC2, 0xC3, 0xC9, 0xCA, 0xCB}
PROGRESSIVE, ARITHMETIC = {0xC2, 0xCA}, {0xC9, 0xCA, 0xCB}
TABLES = {0xC4, 0xCC, 0xDB, RESTART_INTERVAL}
KNOWN = {SCAN, *FRAMES, *TABLES, *range(0xE0, 0xF0), 0xFE}  # the last are metadata and comments

MARKER = re.compile(rb"\xff[^\x00\xff\xd0-\xd7]")  # other bytes after FF are part of a scan's data
RESTART_MARKER = re.compile(rb"\xff[\xd0-\xd7]")
START_MARKER, END_MARKER = b"\xff\xd8", b"\xff\xd9"
MOST_SEGMENTS = 10_000


class Segment(NamedTuple):
    marker: int
    body: bytes
    end: int  # its place in the file. A scan's data starts here


def segments(data: bytes) -> Iterator[Segment]:
    """Up to the end marker, or to the first thing that cannot be part of the picture."""
    end = 2
    for _ in range(MOST_SEGMENTS):
        if not (found := MARKER.search(data, end)):
            return
        marker, start = found[0][1], found.end() + 2
        end = found.end() + max(2, int.from_bytes(data[start - 2 : start]))
        if marker == END:
            yield Segment(END, b"", found.end())
        if marker not in KNOWN or end > len(data):
            return
        if marker == SCAN and end - start != 4 + 2 * int.from_bytes(data[start : start + 1]):
            return
        yield Segment(marker, data[start:end], end)
    raise ValueError(f"it has over {MOST_SEGMENTS} segments")


def header(data: bytes) -> list[Segment]:
    """The segments up to and with the first scan's."""
    found = []
    for segment in segments(data):
        found.append(segment)
        if segment.marker == SCAN:
            break
    return found


def packed(marker: int, body: bytes) -> bytes:
    return bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2) + body


def restart(index: int) -> bytes:
    """A scan's restart markers count from 0 to 7, and round again."""
    return bytes([0xFF, 0xD0 + index % 8])


def scan_contents(scan: Segment, progressive: bool) -> set[tuple[int, int, int]]:
    """The component, coefficient and lowest bit of everything that the scan carries."""
    first, last, bits = scan.body[-3:] if progressive else (0, 63, 0)
    components = scan.body[1:-3:2]
    return {(part, index, bits & 15) for part in components for index in range(first, last + 1)}


def skips_restarts(data: bytes) -> bool:
    """A gap in the count of restart markers is lost data."""
    for scan, _ in pairwise(segments(data)):  # a scan with no end may run into a trailer
        if scan.marker == SCAN:
            markers = RESTART_MARKER.finditer(data, scan.end, end_of_scan(data, scan.end))
            if any(marker[0] != restart(index) for index, marker in enumerate(markers)):
                return True
    return False


def without_quirks(data: bytes, scan_count: int) -> bytes:
    """The same picture as the standard would have it, with nothing after its last scan.

    libjpeg reports only its first complaint, so a harmless one would hide real damage.
    """
    pieces, progressive = [START_MARKER], False
    for marker, body, end in segments(data):
        progressive |= marker in PROGRESSIVE
        if marker == JFIF and body.startswith(b"JFIF\0"):
            body = b"JFIF\0\1" + body[6:]  # the only major version that there is
        elif marker == ADOBE and body[11:12] > b"\2":
            continue  # an unknown colour transform
        elif marker == SCAN and not progressive:
            body = body[:-3] + b"\0\x3f\0"  # fields that mean nothing here, which phones leave zero
        elif marker not in (SCAN, ADOBE, *FRAMES, *TABLES):
            continue
        pieces.append(packed(marker, body))
        if marker == SCAN:
            pieces.append(data[end : end_of_scan(data, end)])
            if not (scan_count := scan_count - 1):
                break
    return b"".join([*pieces, END_MARKER])


def end_of_scan(data: bytes, start: int) -> int:
    if following := MARKER.search(data, start):
        return following.start()
    # A download that stopped early can leave a tail of zeros, and those would decode.
    return len(data.rstrip(b"\0")) + 4
