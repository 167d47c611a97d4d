"""Locate PDF objects through the cross-reference tables, or by scanning if those are corrupt."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ...models.errors import PageFailed
from ...util.deadline import get_current_deadline
from . import filters
from .parser import MAX_NESTING, PARSE_ERRORS, Dictionary, PdfSyntaxError, Ref, Stream, parse

if TYPE_CHECKING:
    from .encryption import Encryption

MAX_OBJECTS = 500_000
MAX_DECOMPRESSED_BYTES = 300_000_000  # of all streams together
_MAX_XREF_SECTIONS = 1000
_MAX_FILTERS = 5
_MAX_CACHED_OBJECT_STREAMS = 50

_OBJECT_HEADER = re.compile(rb"\s{0,9}(\d{1,9})\s+(\d{1,5})\s*obj")
_ANY_OBJECT_HEADER = re.compile(rb"(?<!\d)(\d{1,9})[ \r\n]{1,3}\d{1,5} ?obj")
_STREAM = re.compile(rb"\s{0,99}stream[ \t]*(?:\r\n|\n|\r)?")
_XREF_LINE = re.compile(rb"\s*(\d{1,12}) +(\d{1,9})(?: +([nf]))?")

Location = int | tuple[int]  # a byte offset, or a 1-tuple with the number of an object stream


class PdfDocument:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.locations: dict[int, Location] = {}
        self.trailer: Dictionary = {}
        self.encryption: Encryption | None = None
        self._objects: dict[int, Any] = {}
        self._object_streams: dict[int, tuple[bytes, dict[int, int]]] = {}
        self._depth = self._decompressed_bytes = 0
        self._is_rebuilt = False
        with suppress(*PARSE_ERRORS):
            self._read_xref_chain()
            self._init_encryption()
        if not self.resolve_dictionary(self.catalog.get("Pages")):
            self._rebuild_xref()

    @property
    def catalog(self) -> Dictionary:
        return self.resolve_dictionary(self.trailer.get("Root"))

    def resolve(self, value: Any) -> Any:
        """Return the object that `value` refers to, or None if it is missing or malformed."""
        if not isinstance(value, Ref):
            return value
        if value.number not in self._objects and self._depth < MAX_NESTING:
            get_current_deadline().check()
            self._objects[value.number] = None  # breaks reference cycles
            self._depth += 1
            try:
                self._objects[value.number] = self.resolve(self._load_or_rebuild(value.number))
            finally:
                self._depth -= 1
        return self._objects.get(value.number)

    def resolve_dictionary(self, value: Any) -> Dictionary:
        value = self.resolve(value)
        if isinstance(value, Stream):
            return value.fields
        return value if type(value) is dict else {}

    def resolve_array(self, value: Any) -> list[Any]:
        """Return the resolved items of an array. Any other value becomes a one-item list."""
        value = self.resolve(value)
        if type(value) is list:
            return [*map(self.resolve, value)]
        return [] if value is None else [value]

    def read_stream(self, value: Any) -> bytes:
        """Return the decoded bytes of a stream. Raise PdfSyntaxError for any other object."""
        stream = self.resolve(value)
        if not isinstance(stream, Stream):
            raise PdfSyntaxError
        data = bytes(stream.raw)
        names = self.resolve_array(stream.fields.get("Filter"))
        if self.encryption and stream.fields.get("Type") != "XRef" and "Crypt" not in names:
            data = self.encryption.decrypt(data, stream.object_id, "StmF")
        options = self.resolve_array(stream.fields.get("DecodeParms")) + [None] * _MAX_FILTERS
        for name, parameters in zip(names[:_MAX_FILTERS], options, strict=False):
            if name != "Crypt":
                data = filters.decode_stream(name, data, self.resolve_dictionary(parameters))
        self._decompressed_bytes += len(data)
        if self._decompressed_bytes > MAX_DECOMPRESSED_BYTES:
            raise PageFailed(f"the PDF decompresses to over {MAX_DECOMPRESSED_BYTES // 10**6} MB")
        return data

    def _load_or_rebuild(self, number: int) -> Any:
        try:
            return self._load_object(number)
        except PARSE_ERRORS:
            if self._is_rebuilt:
                return None
        self._rebuild_xref()
        return self._load_or_rebuild(number)

    def _load_object(self, number: int) -> Any:
        location = self.locations.get(number)
        if isinstance(location, tuple):
            data, offsets = self._load_object_stream(location[0])
            return parse(data, offsets[number])[0]
        if not location:
            return None
        object_id, value = self._parse_object(location)
        if object_id[0] != number:
            raise PdfSyntaxError
        return self._decrypt_strings(value, object_id) if self.encryption else value

    def _parse_object(self, offset: int) -> tuple[tuple[int, int], Any]:
        if not (header := _OBJECT_HEADER.match(self.data, offset)):
            raise PdfSyntaxError
        object_id = int(header[1]), int(header[2])
        value, end = parse(self.data, header.end())
        if type(value) is dict and (keyword := _STREAM.match(self.data, end)):
            start, length = keyword.end(), self.resolve(value.get("Length"))
            end = start + length if type(length) is int else start
            if b"endstream" not in self.data[end : end + 20]:
                end = self.data.index(b"endstream", start)
            value = Stream(value, memoryview(self.data)[start:end], object_id)
        return object_id, value

    def _decrypt_strings(self, value: Any, object_id: tuple[int, int]) -> Any:
        if type(value) is list:
            return [self._decrypt_strings(item, object_id) for item in value]
        if type(value) is dict:
            return {name: self._decrypt_strings(item, object_id) for name, item in value.items()}
        if type(value) is bytes and self.encryption:
            return self.encryption.decrypt(value, object_id, "StrF")
        return value

    def _load_object_stream(self, number: int) -> tuple[bytes, dict[int, int]]:
        """Return the bytes of an object stream and the offset of each object in it."""
        if number not in self._object_streams:
            data = self.read_stream(Ref(number))
            first = self.resolve(self.resolve_dictionary(Ref(number))["First"])
            index = [*map(int, data[:first].split(None, 2 * MAX_OBJECTS)[: 2 * MAX_OBJECTS])]
            offsets = {
                member: first + offset
                for member, offset in zip(index[::2], index[1::2], strict=False)
            }
            if (
                len(self._object_streams) >= _MAX_CACHED_OBJECT_STREAMS
                or len(data) > filters.MAX_STREAM_BYTES // 10
            ):
                self._object_streams.clear()
            self._object_streams[number] = data, offsets
        return self._object_streams[number]

    def _init_encryption(self) -> None:
        if "Encrypt" in self.trailer and not self.encryption:
            from .encryption import Encryption

            fields = self._resolve_nested(self.trailer["Encrypt"], depth=3)
            file_id = [*self.resolve_array(self.trailer.get("ID")), b""][0]
            self.encryption = Encryption(fields, file_id)
            self._objects.clear()

    def _resolve_nested(self, value: Any, depth: int) -> Any:
        value = self.resolve(value)
        if type(value) is not dict or not depth or len(value) > MAX_NESTING:
            return value
        return {name: self._resolve_nested(item, depth - 1) for name, item in value.items()}

    # Cross-reference tables, newest first

    def _read_xref_chain(self) -> None:
        pending = [parse(self.data, self.data.rindex(b"startxref") + len(b"startxref"))[0]]
        for offset in pending:
            is_table = self.data[offset : offset + 20].lstrip().startswith(b"xref")
            fields = self._read_xref_table(offset) if is_table else self._read_xref_stream(offset)
            self.trailer = {**fields, **self.trailer}
            previous_offsets = (fields.get(name) for name in ("XRefStm", "Prev"))
            pending += [
                previous for previous in previous_offsets if previous and previous not in pending
            ]
            if len(pending) > _MAX_XREF_SECTIONS:
                raise PdfSyntaxError

    def _record_location(self, number: int, location: Location) -> None:
        self.locations.setdefault(number, location)
        if len(self.locations) > MAX_OBJECTS:
            raise PageFailed(f"the PDF has over {MAX_OBJECTS:,} objects")

    def _read_xref_table(self, offset: int) -> Dictionary:
        offset = self.data.index(b"xref", offset) + len(b"xref")
        number = 0
        get_current_deadline().check()
        while line := _XREF_LINE.match(self.data, offset):
            if line[3] == b"n":
                self._record_location(number, int(line[1]))
            offset = line.end()
            number = number + 1 if line[3] else int(line[1])
        start = self.data.index(b"trailer", offset, offset + 99) + len(b"trailer")
        return dict(parse(self.data, start)[0])

    def _read_xref_stream(self, offset: int) -> Dictionary:
        stream = self._parse_object(offset)[1]
        data = self.read_stream(stream)
        type_width, value_width, index_width = stream.fields["W"]
        ranges = stream.fields.get("Index") or [0, stream.fields["Size"]]
        spans = zip(ranges[::2], ranges[1::2], strict=False)
        numbers = (number for start, count in spans for number in range(start, start + count))
        rows = range(0, len(data), type_width + value_width + index_width)[: 2 * MAX_OBJECTS]
        for number, row in zip(numbers, rows, strict=False):
            entry_type = data[row + type_width - 1] if type_width else 1
            value = int.from_bytes(data[row + type_width : row + type_width + value_width], "big")
            if entry_type in (1, 2):
                self._record_location(number, value if entry_type == 1 else (value,))
        return dict(stream.fields)

    # Recovery without cross-reference tables

    def _rebuild_xref(self) -> None:
        self._is_rebuilt = True
        self.locations = {}
        self._objects = {}
        header_offsets: dict[int, int] = {}
        for header in _ANY_OBJECT_HEADER.finditer(self.data):
            self._record_location(int(header[1]), 0)
            header_offsets[int(header[1])] = header.start()
        self.locations.update(header_offsets)
        for match in re.finditer(rb"trailer(?=\s{0,9}<<)", self.data):
            get_current_deadline().check()
            with suppress(*PARSE_ERRORS):
                self.trailer.update(parse(self.data, match.end())[0])
        for number in self._find_objects("XRef", header_offsets):
            self.trailer.update(self.resolve_dictionary(Ref(number)))
        with suppress(*PARSE_ERRORS):
            self._init_encryption()
        for stream_number in self._find_objects("ObjStm", header_offsets):
            with suppress(*PARSE_ERRORS):
                for number in self._load_object_stream(stream_number)[1]:
                    self._record_location(number, 0)
                    if header_offsets.get(number, 0) < header_offsets[stream_number]:
                        self.locations[number] = (stream_number,)
        if "Pages" not in self.catalog:
            roots = (
                Ref(number)
                for number in self.locations
                if "Pages" in self.resolve_dictionary(Ref(number))
            )
            self.trailer["Root"] = next(roots, None)

    def _find_objects(self, object_type: str, header_offsets: dict[int, int]) -> list[int]:
        """Return the numbers of the objects whose /Type is `object_type`, in file order."""
        marker = f"/{object_type}".encode()
        candidates = (
            number
            for number, offset in header_offsets.items()
            if marker in self.data[offset : offset + 1000]
        )
        numbers = (
            number
            for number in candidates
            if self.resolve_dictionary(Ref(number)).get("Type") == object_type
        )
        return sorted(numbers, key=header_offsets.__getitem__)
