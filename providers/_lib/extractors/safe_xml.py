"""Parse untrusted XML within resource limits."""

from __future__ import annotations

from collections.abc import Callable
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from ..models.errors import PageFailed
from ..util.deadline import get_current_deadline

MAX_ELEMENTS = 500_000
MAX_ATTRIBUTES = 200_000  # elements with equal attributes share them, and count once
MAX_NAMES = 5_000  # distinct element and attribute names
MAX_TAG_BYTES = 1_000_000
MAX_CHARS = 5_000_000  # of text
MAX_DEPTH = 100  # lets callers traverse the tree recursively
_CHUNK_BYTES = 65_536


class XmlSyntaxError(PageFailed):
    """The XML is not well-formed. Exceeding a limit raises a plain PageFailed instead."""


def parse(source: bytes | str, rename: Callable[[str], str] = str) -> Element:
    """Return the root element. Names keep their prefixes unless `rename` removes them."""
    builder = _ElementTreeBuilder(rename)
    parse_into(builder, source)
    return builder.tree.close()


def parse_into(builder: LimitedBuilder, source: bytes | str) -> None:
    """Parse `source`, and pass its elements and text to `builder`."""
    is_decoded = isinstance(source, str)
    data = source.encode(errors="replace") if isinstance(source, str) else source
    parser = expat.ParserCreate("utf-8" if is_decoded else None)
    parser.buffer_text = parser.ordered_attributes = True
    parser.StartDoctypeDeclHandler = _reject_internal_subset
    parser.StartElementHandler = builder.start_element
    parser.EndElementHandler = builder.end_element
    parser.CharacterDataHandler = builder.add_text
    try:
        _feed_parser(parser, data)
    except (expat.ExpatError, LookupError, ValueError):  # the last two for unknown encodings
        raise XmlSyntaxError("the XML is not well-formed") from None


def _feed_parser(parser: expat.XMLParserType, data: bytes) -> None:
    """Parse `data` in chunks, since expat buffers all of a tag's attributes before reporting."""
    parsed_bytes = 0
    for offset in range(0, len(data), _CHUNK_BYTES):
        get_current_deadline().check()
        # CurrentByteIndex is -1 while expat waits for the rest of a tag.
        parsed_bytes = max(parsed_bytes, parser.CurrentByteIndex)
        if offset - parsed_bytes > MAX_TAG_BYTES:
            raise _make_limit_error(MAX_TAG_BYTES, "bytes in one tag or comment")
        parser.Parse(data[offset : offset + _CHUNK_BYTES], False)
    parser.Parse(b"", True)


def _make_limit_error(limit: int, unit: str) -> PageFailed:
    return PageFailed(f"the XML has more than {limit:,} {unit}")


def get_local_name(name: str) -> str:
    return name.rpartition(":")[2]


def _reject_internal_subset(
    name: str, system_id: str | None, public_id: str | None, has_subset: int
) -> None:
    """Reject an internal DTD subset, since entities and default attributes amplify text.

    An external DTD is never fetched.
    """
    if has_subset:
        raise PageFailed("the XML has an internal DTD or entities, which are not supported")


class LimitedBuilder:
    """Enforces the limits. A subclass extends the three handlers to build a tree."""

    def __init__(self, rename: Callable[[str], str]) -> None:
        self.rename = rename
        self.names: dict[str, str] = {}
        self.element_count = self.attribute_count = self.char_count = self.depth = 0

    def start_element(self, tag: str, attributes: list[str]) -> None:
        self.element_count += 1
        self.depth += 1
        if self.element_count > MAX_ELEMENTS:
            raise _make_limit_error(MAX_ELEMENTS, "elements")
        if self.depth > MAX_DEPTH:
            raise PageFailed(f"the XML is nested more than {MAX_DEPTH} levels deep")

    def end_element(self, tag: str) -> None:
        self.depth -= 1

    def add_text(self, text: str) -> None:
        self.char_count += len(text)
        if self.char_count > MAX_CHARS:
            raise _make_limit_error(MAX_CHARS, "characters of text")

    def intern_name(self, raw_name: str) -> str:
        if raw_name not in self.names:
            if len(self.names) == MAX_NAMES:
                raise _make_limit_error(MAX_NAMES, "distinct names")
            self.names[raw_name] = self.rename(raw_name)
        return self.names[raw_name]

    def count_attributes(self, count: int) -> None:
        """Add the size of a new, distinct attribute set to the total."""
        self.attribute_count += count
        if self.attribute_count > MAX_ATTRIBUTES:
            raise _make_limit_error(MAX_ATTRIBUTES, "distinct attributes")


class _ElementTreeBuilder(LimitedBuilder):
    def __init__(self, rename: Callable[[str], str]) -> None:
        super().__init__(rename)
        self.tree = TreeBuilder()
        self.attribute_sets: dict[tuple[str, ...], dict[str, str]] = {}

    def start_element(self, tag: str, attributes: list[str]) -> None:
        super().start_element(tag, attributes)
        name = self.intern_name(tag)
        self.tree.start(name, self.intern_attributes(tuple(attributes)) if attributes else {})

    def end_element(self, tag: str) -> None:
        super().end_element(tag)
        self.tree.end(self.names[tag])

    def add_text(self, text: str) -> None:
        super().add_text(text)
        self.tree.data(text)

    def intern_attributes(self, attributes: tuple[str, ...]) -> dict[str, str]:
        """Return one shared dict for each distinct tuple of alternating names and values."""
        if attributes not in self.attribute_sets:
            self.count_attributes(len(attributes) // 2)
            names, values = map(self.intern_name, attributes[::2]), attributes[1::2]
            self.attribute_sets[attributes] = dict(zip(names, values, strict=True))
        return self.attribute_sets[attributes]
