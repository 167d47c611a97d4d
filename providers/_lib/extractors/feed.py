"""Convert an RSS or Atom feed to a dated list of its entries."""

from __future__ import annotations

import html
import re
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from html.entities import html5
from itertools import islice
from xml.etree.ElementTree import Element, tostring

from ..models.provider_types import Page
from ..util.dates import iso_date
from ..util.deadline import get_current_deadline
from ..util.text import normalize_separators
from . import safe_xml
from .feed_fields import format_fields, has_xml_content, normalize_names, separate_data_elements
from .html import parser
from .html.block_stats import BlockAnalyzer
from .html.markdown_writer import to_markdown
from .html.parser import collapse_whitespace
from .html.rendered_math import convert_rendered_math
from .html.text_styles import apply_text_styles
from .html.visibility import Visibility
from .links import LinkWriter, resolve_url

MAX_ENTRIES = 5_000
MAX_CHARS = 10_000_000  # of Markdown, since every link may repeat a long base URL
SUMMARY_CHARS = 400
_MAX_TITLE_CHARS = 300
_MAX_REPAIRS = 200_000
_TRUNCATION_MARKER = "[the rest of this entry has too many tags to parse]"
_TITLE_PATHS = ("title", "dc:title", "media:title", "media:group/media:title", "itunes:title")
_SUMMARY_PATHS = (
    *("summary", "description", "dc:description", "dc:abstract", "itunes:summary"),
    *("media:description", "media:group/media:description", "media:content/media:description"),
)
_CONTENT_PATHS = ("content:encoded", "content", "body", "div", "fullitem")
_DATE_PATHS = (
    *("published", "pubDate", "dc:date", "issued", "dc:issued", "created", "dc:created"),
    *("updated", "modified", "dc:modified"),
)
# Fields that do not count as omitted content when a summary leaves them out.
_METADATA_TAGS = frozenset(
    {"id", "guid", "link", "author", "dc:creator", "enclosure", *_DATE_PATHS}
)
_ENTRY_TAGS = ("entry", "item", "items")
_MAX_SUMMARY_FIELDS = 100
# Many feeds contain HTML entities, bare ampersands and control characters, which XML forbids.
_AMPERSAND = re.compile(
    r"<!\[CDATA\[.*?(?:\]\]>|\Z)|&(?!#\w+;|(?:amp|lt|gt|quot);)(\w+;)?", re.DOTALL
)
_CONTROLS = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_AMPERSAND_IN_HTML = re.compile(r"&(?!#)(\w+;)?")
_REFERENCE = re.compile(r"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|(\w{1,31}));")
_LINE_BREAK_REFERENCE = re.compile(r"&#(?:0*1[12]|[xX]0*[bcBC]);")  # VT and FF, illegal in XML
_LINK = re.compile(r"(!?)\[([^\[\]]*)\]\(http(?:[^()\s]|\([^()\s]*\)){1,2000}\)")
_MARKUP = re.compile(r"</\w+>|<(?:br|p|img|a)[ />]|&#?\w+;", re.IGNORECASE)


def extract_feed(text: str, url: str, is_full: bool = False) -> Page | None:
    """Return the feed as a page, or None if it is not well-formed even after repair."""
    lines = _LINE_BREAK_REFERENCE.sub("\n", normalize_separators(text))
    repaired = _AMPERSAND.sub(_repair_reference, _CONTROLS.sub("", lines), _MAX_REPAIRS).lstrip()
    try:
        root = safe_xml.parse(repaired)
    except safe_xml.XmlSyntaxError:
        return None
    normalize_names(root)
    channel = next(root.iterfind("channel"), root)
    entries = [*root.findall("entry"), *root.findall("item"), *root.findall("channel/item")]
    writer = _FeedWriter(_resolve_base_url(channel, _resolve_base_url(root, url)), is_full)
    title = _format_title(channel)
    description = _find_first(channel, ("subtitle", "tagline", *_SUMMARY_PATHS))
    summary = writer.write_summary(description, writer.base_url)
    metadata = [node for node in channel if node.tag not in _ENTRY_TAGS and node is not description]
    fields = writer.write_fields(channel, metadata) if is_full else ""
    sections = writer.write_entries(entries[:MAX_ENTRIES])
    blocks = [
        f"# {title}" if title else "",
        summary,
        fields,
        *(sections or ["The feed has no entries."]),
    ]
    omission = ""
    if len(sections) < len(entries):
        omission = f"only the first {len(sections):,} of {len(entries):,} entries were read"
    page = Page(title, "\n\n".join(filter(None, blocks)), url, omission)
    if is_full:
        return page
    return page._replace(
        load_full_page=lambda: extract_feed(text, url, is_full=True) or page,
        retained_bytes=sys.getsizeof(text),
        omitted_content="each entry's full text and other fields" if writer.has_omissions else "",
    )


def _repair_reference(match: re.Match[str]) -> str:
    if not match[0].startswith("<"):
        return html.escape(html5.get(match[1], match[0]))
    if match.string.endswith("<title>", 0, match.start()) and match[0].endswith("]]>"):
        # The XML parser decodes nothing in CDATA, so the title's references are decoded here.
        return html.escape(_REFERENCE.sub(_decode_reference, match[0][len("<![CDATA[") : -3]))
    return match[0]


def _decode_reference(match: re.Match[str]) -> str:
    return html5.get(f"{match[1]};", match[0]) if match[1] else html.unescape(match[0])


def _escape_bare_ampersand(match: re.Match[str]) -> str:
    """Escape `&` unless it starts a complete reference: HTML reads `&section` as `§ion`."""
    return match[0] if match[1] in html5 else html.escape(match[0])


def _resolve_base_url(node: Element, base_url: str) -> str:
    return resolve_url(base_url, node.get("xml:base", "")) or base_url


def _find_first(parent: Element, paths: tuple[str, ...]) -> Element:
    """Return the first non-empty element at one of `paths`, or else an empty element."""
    for path in paths:
        outer, _, inner = path.partition("/")
        for node in (child for child in parent if child.tag == outer):
            candidate = (
                next((child for child in node if child.tag == inner), None) if inner else node
            )
            if candidate is not None and (len(candidate) or (candidate.text or "").strip()):
                return candidate
    return Element("absent")


def _get_text(node: Element) -> str:
    return collapse_whitespace(" ".join(node.itertext()))


def _convert_to_html(node: Element) -> str:
    """Return the content of `node` as HTML. Atom declares the type; for RSS it is detected."""
    text = node.text or ""
    content_type = node.get("type", "")
    if len(node):
        separate_data_elements(node)
        return html.escape(text) + "".join(tostring(child, encoding="unicode") for child in node)
    is_html = "html" in content_type or (not content_type and _MARKUP.search(text))
    if is_html:
        return _AMPERSAND_IN_HTML.sub(_escape_bare_ampersand, text)
    return html.escape(text).replace("\n\n", "<p>")


def _convert_to_markdown(node: Element, base_url: str) -> str:
    """Convert the content of `node` to Markdown, omitting hidden text."""
    if has_xml_content(node):
        return "\n".join(
            filter(None, [_format_field_text(node, base_url), *_list_fields(node, base_url)])
        )
    source = _convert_to_html(node)
    document = parser.parse(source)
    try:
        convert_rendered_math(document)
        BlockAnalyzer(Visibility(document)).measure(document)
        apply_text_styles(document, source)
        markdown = to_markdown(document, _resolve_base_url(node, base_url))[0]
        return f"{markdown}\n\n{_TRUNCATION_MARKER}" if document.truncated else markdown
    finally:
        document.release()


def _list_fields(nodes: Iterable[Element], base_url: str) -> Iterator[str]:
    return format_fields(nodes, partial(_format_field_text, base_url=base_url))


def _format_field_text(node: Element, base_url: str) -> str:
    """Return the text of `node` on one line, without that of children which are fields."""
    if has_xml_content(node):
        return collapse_whitespace(
            " ".join([node.text or "", *(child.tail or "" for child in node)])
        )
    is_html = len(node) or _MARKUP.search(node.text or "")
    return collapse_whitespace(_convert_to_markdown(node, base_url) if is_html else node.text or "")


def _summarize(node: Element, markdown: str) -> str:
    """Return `markdown`, which was written for `node`, as plain text on one line."""
    return (
        _join_fields(markdown.split("\n")) if has_xml_content(node) else _strip_markdown(markdown)
    )


def _join_fields(lines: Iterable[str]) -> str:
    fields = (line.lstrip().removeprefix("- ") for line in islice(lines, _MAX_SUMMARY_FIELDS))
    return "; ".join(fields).replace(":; ", ": ")


def _strip_markdown(markdown: str) -> str:
    """Return `markdown` on one line, without images, URLs or block markers."""
    markdown = _LINK.sub(lambda match: "" if match[1] else match[2], markdown)
    return collapse_whitespace(re.sub(r"(?m)^(?:#+ |[> ]+|```.*)", "", markdown))


def _truncate_at_word(text: str, max_length: int) -> str:
    if len(text) <= max_length:
        return text
    return text[: max(text.rfind(" ", 0, max_length), max_length - 30)] + "…"


def _format_title(parent: Element) -> str:
    node = _find_first(parent, _TITLE_PATHS)
    is_marked_up = len(node) or "html" in node.get("type", "")
    is_html = is_marked_up and not has_xml_content(node)
    return _truncate_at_word(
        _strip_markdown(_convert_to_markdown(node, "")) if is_html else _get_text(node),
        _MAX_TITLE_CHARS,
    )


def _format_date(entry: Element) -> str:
    """Return the date of `entry` in ISO format, or verbatim if it cannot be parsed."""
    raw_date = _get_text(_find_first(entry, _DATE_PATHS))
    return iso_date(raw_date) or raw_date[:40]


def _get_entry_url(entry: Element) -> str:
    links = [
        child for child in entry.findall("link") if child.get("rel", "alternate") == "alternate"
    ]
    identifiers = [
        child
        for child in entry
        if child.tag in ("guid", "id") and child.get("isPermaLink") != "false"
    ]
    urls = [child.get("href") or _get_text(child) for child in links]
    urls += [text for text in map(_get_text, identifiers) if text.startswith("http")]
    return next(filter(None, urls), "")


def _format_authors(entry: Element) -> str:
    authors = [child for child in entry if child.tag == "dc:creator"] or entry.findall("author")
    authors = authors or entry.findall("itunes:author")
    return ", ".join(
        filter(None, (_get_text(next(child.iter("name"), child)) for child in authors))
    )


def _get_enclosure_url(entry: Element) -> str:
    enclosures = (child for child in entry if "enclosure" in (child.tag, child.get("rel")))
    return next((child.get("url") or child.get("href", "") for child in enclosures), "")


def _exclude_title(parent: Element, fields: list[Element]) -> list[Element]:
    """Return `fields` without the title of `parent`, unless its heading truncates the title."""
    title = _find_first(parent, _TITLE_PATHS)
    is_complete = len(_get_text(title)) <= _MAX_TITLE_CHARS
    return [node for node in fields if node is not title or not is_complete]


def _select_content_fields(entry: Element, fields: list[Element]) -> list[Element]:
    """Return those of `fields` that say more than the heading and byline of `entry`."""
    return [
        node
        for node in _exclude_title(entry, fields)
        if node.tag not in _METADATA_TAGS and (len(node) or node.attrib or _get_text(node))
    ]


class _FeedWriter:
    def __init__(self, base_url: str, is_full: bool) -> None:
        self.base_url = base_url
        self.is_full = is_full
        self.links = LinkWriter(base_url)
        self.has_omissions = False

    def write_entries(self, entries: list[Element]) -> list[str]:
        sections = []
        char_count = 0
        for number, entry in enumerate(entries, 1):
            sections.append(self.write_entry(entry, number))
            if (char_count := char_count + len(sections[-1])) > MAX_CHARS:
                break
        return sections

    def write_entry(self, entry: Element, number: int) -> str:
        get_current_deadline().check()
        base_url = _resolve_base_url(entry, self.base_url)
        write_link = partial(self.write_link, base_url)
        title = write_link(_format_title(entry) or f"Entry {number}", _get_entry_url(entry))
        author = _truncate_at_word(_format_authors(entry), _MAX_TITLE_CHARS)
        enclosure_url = _get_enclosure_url(entry)
        byline = [
            f"By {author}" if author else "",
            write_link("Attachment", enclosure_url) if enclosure_url else "",
        ]
        heading = " ".join(filter(None, ["##", _format_date(entry), title]))
        body = self.write_body(entry, base_url)
        texts = (_find_first(entry, _SUMMARY_PATHS), _find_first(entry, _CONTENT_PATHS))
        fields = [node for node in entry if node not in texts]
        if self.is_full:
            body = f"{self.write_fields(entry, fields)}\n\n{body}".strip()
        elif omitted := _select_content_fields(entry, fields):
            self.has_omissions = True
            body = body or _truncate_at_word(
                _join_fields(_list_fields(omitted, base_url)), SUMMARY_CHARS
            )
        return "\n\n".join(filter(None, [heading, " · ".join(filter(None, byline)), body]))

    def write_fields(self, parent: Element, fields: list[Element]) -> str:
        """Return `fields`, which are children of `parent`, as a list without its title."""
        return "\n".join(
            _list_fields(_exclude_title(parent, fields), _resolve_base_url(parent, self.base_url))
        )

    def write_link(self, base_url: str, label: str, href: str) -> str:
        return self.links.write(label, resolve_url(base_url, href) if href else "")

    def write_body(self, entry: Element, base_url: str) -> str:
        nodes = (_find_first(entry, _SUMMARY_PATHS), _find_first(entry, _CONTENT_PATHS))
        texts = [node for node in nodes if node.tag != "absent"]
        if not self.is_full:
            self.has_omissions |= len(texts) > 1
            return self.write_summary(texts[0], base_url) if texts else ""
        summary, content = (_convert_to_markdown(node, base_url) for node in nodes)
        summary_text = _strip_markdown(summary)  # empty if the summary is only an image
        is_repeated = (
            summary_text in _strip_markdown(content) if summary_text else summary in content
        )
        markdown = content if is_repeated else f"{summary}\n\n{content}".strip()
        return _demote_headings(markdown)

    def write_summary(self, node: Element, base_url: str) -> str:
        markdown = _convert_to_markdown(node, base_url)
        if self.is_full:
            return _demote_headings(markdown)
        summary = _truncate_at_word(_summarize(node, markdown), SUMMARY_CHARS)
        self.has_omissions |= summary != markdown
        return summary


def _demote_headings(markdown: str) -> str:
    """Demote the headings in `markdown` below the entry heading, except inside code blocks."""
    return re.sub(
        r"(?ms)^(`{3,}).*?(?:^\1$|\Z)|^(#{1,6}) ",
        lambda match: "#" * min(len(match[2]) + 2, 6) + " " if match[2] else match[0],
        markdown,
    )
