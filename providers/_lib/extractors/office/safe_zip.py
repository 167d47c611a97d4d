"""Read members of an in-memory ZIP archive within resource limits."""

from __future__ import annotations

import io
import struct
import zipfile
import zlib

from ...models.errors import PageFailed
from ...util.deadline import get_current_deadline

MAX_BYTES = 30_000_000
MAX_ENTRIES = 5_000
MAX_DECOMPRESSED_BYTES = 20_000_000  # total of the members that are read, which excludes images
_ENTRY_SIGNATURE = b"PK\x01\x02"
_ENCRYPTED_FLAG = 1
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # zipfile has no output limit for others
_ZIP_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    EOFError,
    NotImplementedError,
    OSError,
    OverflowError,
    ValueError,
)
_CORRUPT_MESSAGE = "the ZIP archive is corrupt or truncated"


class ZipArchive:
    def __init__(self, body: bytes) -> None:
        if len(body) > MAX_BYTES:
            raise PageFailed(f"the ZIP archive is larger than {MAX_BYTES // 1_000_000} MB")
        # zipfile loads every entry that it finds, regardless of the declared entry count.
        if body.count(_ENTRY_SIGNATURE) > MAX_ENTRIES:
            raise PageFailed(f"the ZIP archive has more than {MAX_ENTRIES:,} files")
        try:
            self._zip = zipfile.ZipFile(io.BytesIO(body))
        except _ZIP_ERRORS:
            raise PageFailed(_CORRUPT_MESSAGE) from None
        self._entries = {entry.filename.lower(): entry for entry in self._zip.infolist()}
        self._remaining_bytes = MAX_DECOMPRESSED_BYTES

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._entries

    def read(self, name: str) -> bytes:
        get_current_deadline().check()
        entry = self._entries[name.lower()]
        if entry.flag_bits & _ENCRYPTED_FLAG:
            raise PageFailed("the ZIP archive needs a password")
        if entry.compress_type not in _METHODS:
            raise PageFailed(
                f"the ZIP archive uses compression method {entry.compress_type}; "
                "only stored and deflate are supported"
            )
        self._remaining_bytes -= entry.file_size
        if self._remaining_bytes < 0:
            limit_mb = MAX_DECOMPRESSED_BYTES // 1_000_000
            raise PageFailed(f"the ZIP archive decompresses to more than {limit_mb} MB")
        try:
            with self._zip.open(entry) as file:
                return file.read(entry.file_size + 1)  # read() would trust the declared size
        except _ZIP_ERRORS:
            raise PageFailed(_CORRUPT_MESSAGE) from None
