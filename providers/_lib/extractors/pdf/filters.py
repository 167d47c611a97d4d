"""Decode the filters of a PDF stream, up to `MAX_STREAM_BYTES` of output."""

from __future__ import annotations

import base64
import zlib
from collections.abc import Callable, Iterator
from itertools import accumulate

from ...models.errors import PageFailed
from ...util.deadline import get_current_deadline
from .parser import Dictionary, PdfSyntaxError, decode_hex

MAX_STREAM_BYTES = 20_000_000
_CHUNK_BYTES = 4096  # input size of one decoding step
_CLEAR, _END = 256, 257


def decode_stream(name: str, data: bytes, parameters: Dictionary) -> bytes:
    if name not in _FILTERS:
        raise PdfSyntaxError
    output = bytearray()
    for count, chunk in enumerate(_FILTERS[name](data)):
        output += chunk
        if len(output) > MAX_STREAM_BYTES:
            raise PageFailed(f"a PDF stream decompresses to over {MAX_STREAM_BYTES // 10**6} MB")
        if not count % _CHUNK_BYTES:
            get_current_deadline().check()
    if parameters.get("Predictor", 1) >= 10:
        return _reverse_predictor(output, int(parameters.get("Columns", 1)))
    return bytes(output)


def _decode_flate(data: bytes) -> Iterator[bytes]:
    """Decompress `data`, ignoring the zlib header and checksum, which are often wrong."""
    decompressor = zlib.decompressobj(-zlib.MAX_WBITS)
    for offset in range(2, len(data), _CHUNK_BYTES):
        try:
            yield decompressor.decompress(data[offset : offset + _CHUNK_BYTES])
        except zlib.error:
            raise PdfSyntaxError from None
        if decompressor.eof:
            return


def _decode_lzw(data: bytes) -> Iterator[bytes]:
    initial_table = [bytes([code]) for code in range(256)] + [b"", b""]
    table, previous = initial_table[:], b""
    bits = bit_count = 0
    for byte in data:
        bits, bit_count = (bits << 8 | byte) & 0xFFFFFF, bit_count + 8
        width = min(12, (len(table) + 1).bit_length())
        if bit_count < width:
            continue
        bit_count -= width
        code = bits >> bit_count & (1 << width) - 1
        if code == _END:
            return
        if code == _CLEAR:
            table, previous = initial_table[:], b""
            continue
        entry = table[code] if code < len(table) else previous + previous[:1]
        if previous and len(table) < 4096:
            table.append(previous + entry[:1])
        yield (previous := entry)


def _decode_run_length(data: bytes) -> Iterator[bytes]:
    offset = 0
    while offset < len(data) and (count := data[offset]) != 128:
        is_literal = count < 128
        yield (
            data[offset + 1 : offset + count + 2]
            if is_literal
            else data[offset + 1 : offset + 2] * (257 - count)
        )
        offset += count + 2 if is_literal else 2


def _decode_ascii85(data: bytes) -> Iterator[bytes]:
    digits = b"".join(data.strip().removeprefix(b"<~").partition(b"~")[0].split())
    digits = digits.replace(b"z", b"!!!!!")
    for offset in range(0, len(digits), _CHUNK_BYTES * 5):
        get_current_deadline().check()
        yield base64.a85decode(digits[offset : offset + _CHUNK_BYTES * 5])


def _decode_ascii_hex(data: bytes) -> Iterator[bytes]:
    yield decode_hex(data.partition(b">")[0])


_FILTERS: dict[str, Callable[[bytes], Iterator[bytes]]] = {
    "FlateDecode": _decode_flate,
    "LZWDecode": _decode_lzw,
    "RunLengthDecode": _decode_run_length,
    "ASCII85Decode": _decode_ascii85,
    "ASCIIHexDecode": _decode_ascii_hex,
}


def _reverse_predictor(data: bytearray, columns: int) -> bytes:
    """Reverse the PNG predictors on the one-byte samples of a cross-reference stream."""
    if not 0 < columns < len(data):
        raise PdfSyntaxError
    output, previous_row = bytearray(), bytes(columns)
    for offset in range(0, len(data) - columns, columns + 1):
        get_current_deadline().check()
        predictor, row = data[offset], bytes(data[offset + 1 : offset + 1 + columns])
        if predictor == 1:
            row = bytes(total & 255 for total in accumulate(row))
        elif predictor == 2:
            row = bytes([delta + base & 255 for delta, base in zip(row, previous_row, strict=True)])
        elif predictor:
            raise PdfSyntaxError  # the caller then rebuilds the table
        output += (previous_row := row)
    return bytes(output)
