"""Read and decompress response bodies within their size limits."""

from __future__ import annotations

import gzip
import http.client
import io
import re
import time
import zlib
from collections.abc import Callable
from contextlib import suppress

from ..models.errors import Unreadable
from ..util.deadline import Deadline
from .memory_budget import MemoryReservation
from .sockets import DeadlineSocket

MAX_BODY_BYTES = 10_000_000  # applies both before and after decompression
MAX_FILE_BYTES = 32_000_000  # for a PDF or another file download, by Content-Type
_FILE_CONTENT_TYPES = "pdf|octet-stream|download|officedocument"
_CHUNK_BYTES = 262_144
_STREAM_END_TIMEOUT_SECONDS = 0.05


def _check_size(size: int, max_size: int) -> None:
    if size > max_size:
        raise Unreadable(f"the response body exceeds {max_size // 1_000_000} MB")


def _append_chunk(buffer: io.BytesIO, chunk: bytes, reservation: MemoryReservation) -> None:
    """Check the size limit and reserve memory for `chunk`, then write it to `buffer`."""
    size = buffer.tell() + len(chunk)
    _check_size(size, reservation.max_size)
    reservation.grow_to(size)
    buffer.write(chunk)


def read_body(
    response: http.client.HTTPResponse,
    stream: DeadlineSocket,
    reservation: MemoryReservation,
    deadline: Deadline,
    is_complete: Callable[[bytes], bool] | None,
) -> bytes:
    """Read the body. `is_complete` is called with each chunk, and can end a stream early."""
    is_file = re.search(_FILE_CONTENT_TYPES, response.getheader("content-type", ""))
    max_size = MAX_FILE_BYTES if is_file else MAX_BODY_BYTES
    declared_size = response.length or 0
    _check_size(declared_size, max_size)
    if declared_size and response.getheader("content-encoding", "identity") == "identity":
        max_size = declared_size
    reservation.start_body(declared_size, max_size)
    body = io.BytesIO()
    stream.deadline = deadline.expires_at
    while chunk := response.read1(_CHUNK_BYTES):
        _append_chunk(body, chunk, reservation)
        stream.deadline = deadline.expires_at  # waiting for memory restarts the timeout
        if is_complete and is_complete(chunk):
            stream.deadline = time.monotonic() + _STREAM_END_TIMEOUT_SECONDS
            with suppress(OSError, http.client.HTTPException):
                response.read1(_CHUNK_BYTES)  # if the stream also ends, the connection is reusable
            return body.getvalue()
    if response.length:
        raise http.client.IncompleteRead(b"")
    return body.getvalue()


def decompress_body(
    body: bytes, encoding: str, reservation: MemoryReservation
) -> tuple[bytes, bool]:
    """Return the decompressed body, and whether the compressed stream was complete."""
    encoding = encoding.strip().lower()
    if encoding in ("br", "zstd", "compress"):
        name = "brotli (br)" if encoding == "br" else encoding
        raise Unreadable(f"the response uses {name} compression; gzip and deflate are supported")
    if not body or encoding not in ("gzip", "x-gzip", "deflate"):
        return body, True
    decompress = _decompress_deflate if encoding == "deflate" else _decompress_gzip
    try:
        return decompress(body, reservation)
    except (zlib.error, gzip.BadGzipFile):
        raise Unreadable(f"the response body is corrupt {encoding} data") from None


def _decompress_deflate(body: bytes, reservation: MemoryReservation) -> tuple[bytes, bool]:
    # Servers send deflate with or without a zlib header.
    is_raw_deflate = int.from_bytes(body[:2], "big") % 31
    decompressor = zlib.decompressobj(-zlib.MAX_WBITS if is_raw_deflate else zlib.MAX_WBITS)
    output = io.BytesIO()
    while chunk := decompressor.decompress(body, _CHUNK_BYTES):
        _append_chunk(output, chunk, reservation)
        body = decompressor.unconsumed_tail
    return output.getvalue(), decompressor.eof


def _decompress_gzip(body: bytes, reservation: MemoryReservation) -> tuple[bytes, bool]:
    """Decompress every gzip member, up to the end of a possibly truncated `body`."""
    output = io.BytesIO()
    with gzip.GzipFile(fileobj=io.BytesIO(body)) as gzip_file:
        try:
            while chunk := gzip_file.read1(_CHUNK_BYTES):
                _append_chunk(output, chunk, reservation)
        except EOFError:
            return output.getvalue(), False
        except gzip.BadGzipFile as error:
            # Like a browser, ignore trailing data after the last member.
            if not output.tell() or "Not a gzipped" not in str(error):
                raise
    return output.getvalue(), True
