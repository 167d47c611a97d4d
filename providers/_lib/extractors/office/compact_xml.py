"""Store a read-only XML tree in flat arrays.

An element takes 16 bytes plus its attributes and text in UTF-8, where ElementTree takes several
hundred. Names lose their prefixes, and text after an element's first child is dropped, since
Office documents have no mixed content.
"""

from __future__ import annotations

from array import array
from collections.abc import Iterator
from functools import lru_cache

from .. import safe_xml

# An element's record is (_NAME_START name _VALUE_START value)* _TEXT_START text.
# XML forbids these three control characters, even as character references.
_NAME_START = "\0"
_VALUE_START = "\1"
_TEXT_START = b"\2"
_MAX_CACHED_RECORDS = 1000
_MAX_CACHED_RECORD_BYTES = 200


@lru_cache(maxsize=256)
def _split_path(path: str) -> tuple[str, ...]:
    return tuple(path.split("/"))


class _Tree:
    """Elements in document order. The descendants of element `i` are `i + 1` to `ends[i] - 1`."""

    def __init__(self) -> None:
        self.tags: list[str] = []
        self.ends = array("I")
        self.offsets = array("I")  # of each record in `records`, then of the end of the last
        self.records = bytearray()


class XmlNode:
    """A view of one element, with an interface modelled on ElementTree's."""

    __slots__ = ("_index", "_tree", "tag")

    def __init__(self, tree: _Tree, index: int) -> None:
        self._tree = tree
        self._index = index
        self.tag = tree.tags[index]

    def __iter__(self) -> Iterator[XmlNode]:
        tree = self._tree
        index = self._index + 1
        end = tree.ends[self._index]
        while index < end:
            yield XmlNode(tree, index)
            index = tree.ends[index]

    @property
    def text(self) -> str:
        records, offsets = self._tree.records, self._tree.offsets
        start = records.index(_TEXT_START, offsets[self._index]) + 1
        return records[start : offsets[self._index + 1]].decode()

    def get(self, name: str, default: str = "") -> str:
        """Return the value of the attribute `name`, or `default` if it is absent."""
        records = self._tree.records
        start = self._tree.offsets[self._index]
        end = records.index(_TEXT_START, start)
        if start == end:
            return default
        key = f"{_NAME_START}{name}{_VALUE_START}".encode()
        start = records.rfind(key, start, end)
        if start < 0:
            return default
        return records[start + len(key) : end].decode().partition(_NAME_START)[0]

    def find(self, path: str) -> XmlNode | None:
        """Follow the first child with each tag in the slash-separated `path`."""
        tags, ends = self._tree.tags, self._tree.ends
        index = self._index
        for tag in _split_path(path):
            end = ends[index]
            index += 1
            while index < end and tags[index] != tag:
                index = ends[index]
            if index == end:
                return None
        return XmlNode(self._tree, index)

    def findall(self, tag: str) -> Iterator[XmlNode]:
        """Yield the children with `tag`."""
        return (child for child in self if child.tag == tag)

    def has_descendant(self, tags: frozenset[str]) -> bool:
        """Return True if any descendant has one of `tags`."""
        tree = self._tree
        return not tags.isdisjoint(tree.tags[self._index + 1 : tree.ends[self._index]])

    def iter(self) -> Iterator[XmlNode]:
        """Yield this element and its descendants in document order."""
        tree = self._tree
        return (XmlNode(tree, index) for index in range(self._index, tree.ends[self._index]))


class _TreeBuilder(safe_xml.LimitedBuilder):
    def __init__(self) -> None:
        super().__init__(safe_xml.get_local_name)
        self.tree = _Tree()
        self.open_indexes: list[int] = []
        self.attribute_hashes: set[int] = set()
        self.record_cache: dict[tuple[str, ...], bytes] = {}

    def start_element(self, tag: str, attributes: list[str]) -> None:
        super().start_element(tag, attributes)
        tree = self.tree
        self.open_indexes.append(self.element_count - 1)
        tree.tags.append(self.names.get(tag) or self.intern_name(tag))
        tree.ends.append(0)
        tree.offsets.append(len(tree.records))
        tree.records += self.encode_attributes(tuple(attributes)) if attributes else _TEXT_START

    def end_element(self, tag: str) -> None:
        super().end_element(tag)
        self.tree.ends[self.open_indexes.pop()] = self.element_count

    def add_text(self, text: str) -> None:
        super().add_text(text)
        has_children = self.open_indexes[-1] < self.element_count - 1
        if not has_children:
            self.tree.records += text.encode()

    def encode_attributes(self, attributes: tuple[str, ...]) -> bytes:
        """Return the start of a record for the alternating names and values in `attributes`."""
        if record := self.record_cache.get(attributes):
            return record
        if (digest := hash(attributes)) not in self.attribute_hashes:
            self.attribute_hashes.add(digest)
            self.count_attributes(len(attributes) // 2)
        pairs = zip(map(self.intern_name, attributes[::2]), attributes[1::2], strict=True)
        fields = [f"{_NAME_START}{name}{_VALUE_START}{value}" for name, value in pairs]
        record = "".join(fields).encode() + _TEXT_START
        if len(record) <= _MAX_CACHED_RECORD_BYTES:
            if len(self.record_cache) == _MAX_CACHED_RECORDS:
                self.record_cache.clear()
            self.record_cache[attributes] = record
        return record


def parse(source: bytes) -> XmlNode:
    """Return the root element of `source`. Raise PageFailed as `safe_xml.parse` does."""
    builder = _TreeBuilder()
    safe_xml.parse_into(builder, source)
    builder.tree.offsets.append(len(builder.tree.records))
    return XmlNode(builder.tree, 0)
