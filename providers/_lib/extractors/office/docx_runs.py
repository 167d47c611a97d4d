"""Convert the runs of a Word paragraph to Markdown, with links and note references."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

from ...util.deadline import get_current_deadline
from ...util.text import normalize_separators
from ..html.parser import collapse_whitespace
from ..links import LinkWriter
from ..markdown_syntax import strike_through
from .compact_xml import XmlNode
from .docx_fields import Field, compute_simple_field_value
from .docx_math import MATH_TAGS, MathWriter
from .docx_styles import RunProperties, RunStyles
from .symbol_fonts import decode_symbol, decode_text

# Properties, tracked deletions, fallback copies of drawings, and ruby annotations.
SKIPPED_TAGS = frozenset({"pPr", "rPr", "sdtPr", "del", "moveFrom", "Fallback", "rt"})
_SPECIAL_CHARACTERS = {"tab": "\t", "ptab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_SCRIPTS = {"superscript": "^", "subscript": "_"}
_NOTE_TYPES = {"footnoteReference": "footnote", "endnoteReference": "endnote"}
_GRAPHIC_TAGS = ("drawing", "pict", "object")
_GRAPHIC_TYPES = {"chart": "chart", "relIds": "diagram", "blip": "image", "imagedata": "image"}
_MAX_DESCRIPTION_LENGTH = 300
_LINK_FIELD = re.compile(r'\s*HYPERLINK\s+"([^"]+)"')
_MAX_FIELD_CHARS = 2_100


class _Span(NamedTuple):
    text: str
    url: str = ""
    script: str = ""
    is_struck: bool = False
    is_equation: bool = False


class ParagraphWriter:
    """Converts the paragraphs of one package part, since relationship IDs are local to a part."""

    def __init__(
        self,
        targets: Mapping[str, str],
        links: LinkWriter,
        notes: dict[tuple[str, str], int],
        styles: RunStyles,
    ) -> None:
        self._targets, self._links, self._notes, self._styles = targets, links, notes, styles
        self._fields: list[Field] = []  # stack of open fields
        self._inherited = RunProperties()  # from the current paragraph
        self.text_boxes: list[XmlNode] = []  # pending; the caller converts and clears them
        self.has_text = False  # other than placeholders for graphics

    def write_paragraph(self, paragraph: XmlNode, table_style_id: str) -> str:
        self._inherited = self._styles.resolve_paragraph(paragraph, table_style_id)
        separated = _separate_equations(self._read_children(paragraph, ""))
        groups = groupby(separated, lambda span: span.url)
        text = "".join(self._links.write(_join_spans(spans), url) for url, spans in groups)
        return "\n".join(filter(None, map(str.rstrip, text.split("\n"))))

    def _read_children(self, parent: XmlNode, url: str) -> Iterator[_Span]:
        for node in parent:
            yield from self._read_node(node, url)

    def _read_node(self, node: XmlNode, url: str) -> Iterator[_Span]:
        if node.tag in SKIPPED_TAGS:
            return
        get_current_deadline().check()
        if node.tag == "r":
            yield from self._read_run(node, url)
        elif node.tag == "txbxContent":
            self.text_boxes.append(node)
        elif node.tag in _GRAPHIC_TAGS and (placeholder := _describe_graphic(node)):
            yield _Span(placeholder, url)
        elif node.tag in MATH_TAGS:
            writer = MathWriter(lambda child: _join_spans(self._read_node(child, "")))
            yield _Span(writer.write(node), is_equation=True)
        elif node.tag == "fldSimple" and (value := compute_simple_field_value(node)):
            yield _Span(value, url)
        else:
            yield from self._read_children(node, self._get_link_url(node) or url)

    def _read_run(self, run: XmlNode, url: str) -> Iterator[_Span]:
        properties = self._styles.resolve_run(run, self._inherited)
        script = _SCRIPTS.get(properties.vertical_align or "", "")
        is_struck = bool(properties.has_strike or properties.has_double_strike)
        for node in run:
            if node.tag in SKIPPED_TAGS:
                continue
            # A hidden run can still open or close a field.
            text = self._update_fields(node) or _read_characters(node, properties)
            if properties.is_hidden:
                continue
            if text:
                self.has_text = self.has_text or not text.isspace()
                span_url = url or self._record_field_result()
                yield _Span(normalize_separators(text), span_url, script, is_struck)
            elif node.tag in _NOTE_TYPES:
                key = (_NOTE_TYPES[node.tag], node.get("id"))
                number = self._notes.setdefault(key, len(self._notes) + 1)
                yield _Span(f"[^{number}]", is_struck=is_struck)
            else:
                yield from self._read_node(node, url)

    def _record_field_result(self) -> str:
        """Record that the innermost open field has result text, and return its URL, if any."""
        if not self._fields:
            return ""
        self._fields[-1].has_result = True
        return _parse_field_url(self._fields[-1].instruction)

    def _get_link_url(self, node: XmlNode) -> str:
        if node.tag != "hyperlink":
            return _parse_field_url(node.get("instr"))
        target, anchor = self._targets.get(node.get("id"), ""), node.get("anchor")
        return f"{target[:_MAX_FIELD_CHARS]}#{anchor}" if target and anchor else target

    def _update_fields(self, node: XmlNode) -> str:
        """Update the open fields. Return the value of a field that ends without result text."""
        if node.tag == "t":  # fast path
            return ""
        char_type = node.get("fldCharType")
        if char_type == "begin":
            self._fields.append(Field(node.find("ffData")))
        elif self._fields and char_type == "end":
            return self._fields.pop().compute_value()
        elif self._fields and node.tag == "instrText":
            field = self._fields[-1]
            field.instruction = (field.instruction + (node.text))[:_MAX_FIELD_CHARS]
        return ""


def _read_characters(node: XmlNode, properties: RunProperties) -> str:
    if node.tag == "t":
        return decode_text(node.text, properties.ascii_font, properties.non_ascii_font)
    return _read_symbol(node) if node.tag == "sym" else _SPECIAL_CHARACTERS.get(node.tag, "")


def _read_symbol(node: XmlNode) -> str:
    """Decode a `sym` element. Dropping one could change a value, such as μg to g."""
    code = re.fullmatch("(?i)[0-9a-f]{1,4}", node.get("char"))
    return decode_symbol(int(code[0], 16) if code else 0, node.get("font"))


def _describe_graphic(node: XmlNode) -> str:
    """Return a placeholder for an image, chart or embedded object; "" for any other shape."""
    if (embedded := node.find("OLEObject")) is not None:
        return f"[embedded {_clean_description(embedded.get('ProgID', ''))} object, not read]"
    tags = {descendant.tag for descendant in node.iter()}
    graphic_type = next((name for tag, name in _GRAPHIC_TYPES.items() if tag in tags), "")
    if not graphic_type or "txbxContent" in tags:
        return ""
    descriptions = (descendant.get("descr") or descendant.get("alt") for descendant in node.iter())
    description = _clean_description(next(filter(None, descriptions), ""))
    return f"[{graphic_type}: {description}]" if description else f"[{graphic_type}]"


def _clean_description(text: str) -> str:
    return collapse_whitespace(text[:_MAX_DESCRIPTION_LENGTH])


def _parse_field_url(instruction: str) -> str:
    if not instruction:
        return ""
    match = _LINK_FIELD.match(instruction)
    return match[1] if match else ""


def _separate_equations(spans: Iterator[_Span]) -> Iterator[_Span]:
    """Insert a separator where an equation touches another equation or a word."""
    previous = _Span("")
    for span in spans:
        if not span.text:
            continue
        if previous.is_equation and span.is_equation:
            yield _Span("; ")
        elif previous.is_equation or span.is_equation:
            boundary = previous.text[-1:] + span.text[0]
            if len(boundary) == 2 and boundary.isalnum():
                yield _Span(" ")
        yield span
        previous = span


def _join_spans(spans: Iterator[_Span]) -> str:
    """Join `spans`, marking adjacent ones together, since Word splits runs arbitrarily."""
    groups = groupby(spans, lambda span: span.is_struck)
    texts = ((is_struck, _join_scripts(group)) for is_struck, group in groups)
    return "".join(strike_through(text) if is_struck else text for is_struck, text in texts)


def _join_scripts(spans: Iterator[_Span]) -> str:
    groups = groupby(spans, lambda span: span.script)
    return "".join(
        _format_script("".join(span.text for span in group), script) for script, group in groups
    )


def _format_script(text: str, script: str) -> str:
    stripped = text.strip()
    if not script or re.fullmatch(r"\W*|st|nd|rd|th|TM|\[.*", stripped):
        return text
    return text.replace(stripped, script + _parenthesize(stripped), 1)


def _parenthesize(text: str) -> str:
    return text if re.fullmatch(r"[-−]?[\w.]+", text) else f"({text})"
