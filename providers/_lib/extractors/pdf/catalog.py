"""Read the page tree, outline and metadata of a PDF document."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from ...util.dates import iso_date
from .document import PdfDocument
from .layout import Heading, normalize_text
from .parser import Dictionary

_MAX_NODES = 100_000  # per tree
_MAX_HEADINGS = 5000
_MAX_HEADING_CHARS = 200
_PDF_DOC_ENCODING = dict(enumerate("•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž", 0x80))


class PdfPage(NamedTuple):
    fields: Dictionary
    resources: Dictionary


class PdfCatalog:
    def __init__(self, document: PdfDocument) -> None:
        self.document = document
        self.info = document.resolve_dictionary(document.trailer.get("Info"))

    @property
    def title(self) -> str:
        title = self.decode_text(self.info.get("Title"))
        is_placeholder = re.search(r"(?i)^untitled|\.(?:docx?|dvi|pdf|indd|tex)$|\ufffd", title)
        return "" if is_placeholder else title

    @property
    def published(self) -> str:
        """The creation date in ISO format, or ""."""
        match = re.match(
            r"(?:D:)?(\d{4})(\d\d)(\d\d)", self.decode_text(self.info.get("CreationDate"))
        )
        return iso_date("-".join(match.groups())) if match else ""

    def decode_text(self, value: Any) -> str:
        raw = self.document.resolve(value)
        if type(raw) is not bytes:
            return ""
        if raw.startswith((b"\xfe\xff", b"\xff\xfe", b"\xef\xbb\xbf")):
            text = raw.decode("utf-8-sig" if raw[0] == 0xEF else "utf-16", "replace")
        else:
            text = raw.decode("latin-1").translate(_PDF_DOC_ENCODING)
        return " ".join(normalize_text(text[:_MAX_HEADING_CHARS].strip("\0")).split())

    def walk_tree(self, root: Any) -> Iterator[tuple[Dictionary, Any]]:
        """Yield each node once, in order, with its own or inherited resources.

        An unreadable node is yielded empty, so that later pages keep their numbers.
        """
        pending, visited = [(root, None)], set[int]()
        for _ in range(_MAX_NODES):
            if not pending:
                return
            value, inherited = pending.pop()
            node = self.document.resolve_dictionary(value)
            if not node:
                yield {}, None
                continue
            if id(node) in visited:
                continue
            visited.add(id(node))
            resources, kids = (
                node.get("Resources", inherited),
                self.document.resolve(node.get("Kids")),
            )
            yield node, resources
            if type(kids) is list:
                pending += [(kid, resources) for kid in kids[_MAX_NODES - len(pending) :: -1]]

    @cached_property
    def pages(self) -> list[PdfPage]:
        nodes = self.walk_tree(self.document.catalog.get("Pages"))
        return [
            PdfPage(node, self.document.resolve_dictionary(resources))
            for node, resources in nodes
            if "Kids" not in node
        ]

    @cached_property
    def destinations(self) -> dict[Any, Any]:
        document = self.document
        destinations: dict[Any, Any] = dict(
            document.resolve_dictionary(document.catalog.get("Dests"))
        )
        for node, _ in self.walk_tree(
            document.resolve_dictionary(document.catalog.get("Names")).get("Dests")
        ):
            if type(pairs := document.resolve(node.get("Names"))) is list:
                destinations.update(
                    zip(map(document.resolve, pairs[::2]), pairs[1::2], strict=False)
                )
        return destinations

    def get_headings(self) -> dict[int, list[Heading]]:
        """Return the outline entries by page index."""
        indexes = {id(pdf_page.fields): index for index, pdf_page in enumerate(self.pages)}
        headings: dict[int, list[Heading]] = {}
        for level, entry in self.walk_outline():
            index, title = (
                indexes.get(id(self.resolve_target_page(entry))),
                self.decode_text(entry.get("Title")),
            )
            if index is not None and title:
                headings.setdefault(index, []).append((min(level, 6), title))
        return headings

    def walk_outline(self) -> Iterator[tuple[int, Dictionary]]:
        first = self.document.resolve_dictionary(self.document.catalog.get("Outlines")).get("First")
        pending, visited = [(2, first)], set[int]()
        while pending and len(visited) < _MAX_HEADINGS:
            level, value = pending.pop()
            if (entry := self.document.resolve_dictionary(value)) and id(entry) not in visited:
                visited.add(id(entry))
                yield level, entry
                pending += [(level, entry.get("Next")), (level + 1, entry.get("First"))]

    def resolve_target_page(self, entry: Dictionary) -> Any:
        document = self.document
        target = document.resolve(
            entry.get("Dest") or document.resolve_dictionary(entry.get("A")).get("D")
        )
        if isinstance(target, (str, bytes)):
            target = document.resolve(self.destinations.get(target))
        target = document.resolve(target.get("D")) if type(target) is dict else target
        return document.resolve(target[0]) if type(target) is list and target else None
