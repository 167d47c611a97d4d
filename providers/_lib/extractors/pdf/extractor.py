"""Convert a PDF to Markdown, or fail with the cause if its text is unreadable."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress

from ...models.errors import PageFailed
from ...models.provider_types import Page
from ...util.deadline import Deadline, DeadlineExceededError, get_current_deadline
from . import layout
from .catalog import PdfCatalog, PdfPage
from .document import PdfDocument
from .interpreter import ContentInterpreter
from .parser import PARSE_ERRORS

MAX_PAGES = 2000
MAX_CHARS = 1_900_000
_EXTRACTION_TIME_RATIO = 0.85  # of the remaining time; the rest is reserved for the response
_MIN_SCAN_AREA = 150_000  # square points: a third of an ordinary page
_MIN_PAGE_CHARS = 80  # a page with a large image and less text is a scan
_MAX_UNREADABLE_RATIO = 0.2  # of a page's characters
_MIN_VOWEL_RATIO = 0.2  # of its Latin letters; a font with shifted codes yields far fewer
_MAX_LISTED_PAGES = 8
_TIMED_OUT = "the deadline was reached"

SCANNED = "a scan or an image instead of text"
UNMAPPED = "fonts without a Unicode mapping"
RIGHT_TO_LEFT = "right-to-left text"
CORRUPT = "corrupt data"
_UNMAPPED_CHARACTER = re.compile("[\ufffd\ue000-\uf8ff\x80-\x9f]")
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")


def extract_pdf(data: bytes, url: str, first_page: int = 1) -> Page:
    """Read from `first_page` to the end, and then the earlier pages. Raises PageFailed.

    At the deadline or a size limit, the pages that were read are returned in document order.
    """
    request_deadline = get_current_deadline()
    extraction_deadline = Deadline(
        request_deadline.remaining * _EXTRACTION_TIME_RATIO,
        is_active=lambda: request_deadline.remaining > 0,
    )
    try:
        with extraction_deadline.activate():
            document = PdfDocument(data[max(0, data.find(b"%PDF-", 0, 1024)) :])
            return _PdfExtractor(document).extract(url, first_page)
    except (*PARSE_ERRORS, RecursionError):
        raise PageFailed(f"the PDF has {CORRUPT}") from None


class _PdfExtractor:
    def __init__(self, document: PdfDocument) -> None:
        self.document = document
        self.catalog = PdfCatalog(document)
        self.interpreter = ContentInterpreter(document)
        self.texts: dict[int, str] = {}  # by page number, in reading order
        self.defects: dict[str, list[int]] = {}  # page numbers by cause
        self.headings: dict[int, list[layout.Heading]] = {}

    def extract(self, url: str, first_page: int) -> Page:
        title, published = self.catalog.title, self.catalog.published
        pdf_pages = self.catalog.pages
        with suppress(*PARSE_ERRORS):
            self.headings = self.catalog.get_headings()
        start = first_page - 1 if 1 <= first_page <= len(pdf_pages) else 0
        indexes = [*range(start, len(pdf_pages)), *range(start)]
        stop_reason = self.extract_pages(pdf_pages, indexes)
        self.check_readable()
        omissions = [
            f"{_format_page_list(sorted(pages))} {cause}" for cause, pages in self.defects.items()
        ]
        if stop_reason:
            progress = f"only {len(self.texts)} of {len(pdf_pages)} pages were read"
            next_page = indexes[len(self.texts)] + 1
            omissions.insert(
                0, f"{progress}, as {stop_reason}; add #page={next_page} to the URL to continue"
            )
        sections = []
        anchors = {}
        line_index = 0
        for number, text in sorted(self.texts.items()):
            sections.append(f"[page {number}]\n\n{text}".rstrip() if len(pdf_pages) > 1 else text)
            anchors[f"page={number}"] = line_index
            line_index += sections[-1].count("\n") + 2
        page = Page(title, "\n\n".join(sections), url, "; ".join(omissions), published, anchors)
        # From page 1, a size limit always ends the text at the same page.
        return page._replace(is_partial=stop_reason == _TIMED_OUT or bool(stop_reason and start))

    def extract_pages(self, pdf_pages: Sequence[PdfPage], indexes: Sequence[int]) -> str:
        """Extract the pages at `indexes`. Return the reason for stopping early, or ""."""
        char_count = 0
        for index in indexes:
            if len(self.texts) >= MAX_PAGES or char_count > MAX_CHARS:
                return "the size limit was reached"
            try:
                text, defect = self.extract_page_text(index, pdf_pages[index])
            except DeadlineExceededError:
                if not char_count:
                    raise
                return _TIMED_OUT
            if defect:
                self.defects.setdefault(defect, []).append(index + 1)
            self.texts[index + 1] = text if defect in ("", SCANNED) else ""
            char_count += len(text)
        return ""

    def extract_page_text(self, index: int, pdf_page: PdfPage) -> tuple[str, str]:
        """Return the text of a page and its defect, which is "" if there is none."""
        if not pdf_page.fields:
            return "", CORRUPT
        self.interpreter.begin_page(pdf_page.resources)
        try:
            streams = self.document.resolve_array(pdf_page.fields.get("Contents"))
            if (
                not streams
                and type(self.document.resolve(pdf_page.fields.get("Contents", []))) is not list
            ):
                return "", CORRUPT
            self.interpreter.execute(b"\n".join(map(self.document.read_stream, streams)))
            text = "\n\n".join(
                layout.format_blocks(
                    self.interpreter.line_builder.lines, self.headings.get(index, ())
                )
            )
        except PARSE_ERRORS:
            return "", CORRUPT
        is_scan = self.interpreter.image_area > _MIN_SCAN_AREA and len(text) < _MIN_PAGE_CHARS
        return text, _detect_defect(text) or (SCANNED if is_scan else "")

    def check_readable(self) -> None:
        """Raise PageFailed if most pages are unreadable, so that the next provider is tried."""
        defect_count = sum(map(len, self.defects.values()))
        if defect_count * 2 > len(self.texts) or not any(self.texts.values()):
            cause = max(self.defects, key=lambda defect: len(self.defects[defect]), default="")
            cause = cause or ("no text" if self.texts else CORRUPT)
            raise PageFailed(f"the PDF has {cause}")


def _detect_defect(text: str) -> str:
    max_unreadable = (len(text) - text.count(" ")) * _MAX_UNREADABLE_RATIO
    if not text.isascii():
        if len(_RIGHT_TO_LEFT.findall(text)) > max_unreadable:
            return RIGHT_TO_LEFT
        if len(_UNMAPPED_CHARACTER.findall(text)) > max_unreadable:
            return UNMAPPED
    letters = re.sub("[^a-z]+", "", text[:3000].lower())
    is_latin_text = len(letters) > max(300, len(text[:3000]) / 2)
    has_few_vowels = sum(map(letters.count, "aeiouy")) < len(letters) * _MIN_VOWEL_RATIO
    return UNMAPPED if is_latin_text and has_few_vowels else ""


def _format_page_list(pages: Sequence[int]) -> str:
    numbers = ", ".join(map(str, pages[:_MAX_LISTED_PAGES]))
    if len(pages) > _MAX_LISTED_PAGES:
        numbers += ", …"
    return f"pages {numbers} have" if len(pages) > 1 else f"page {numbers} has"
