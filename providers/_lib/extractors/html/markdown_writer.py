"""Convert an HTML tree to compact Markdown for a language model."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from ..links import MAX_LINK_CHARS, URL_ESCAPES, resolve_url
from ..markdown_syntax import format_code_block, format_inline_code, format_roman, strike_through
from . import icons, tables
from .anchors import AnchorTracker
from .code_blocks import detect_language, extract_code, is_code_table
from .parser import (
    BLOCKS,
    HEADINGS,
    REMOVED,
    STRIKETHROUGH_TAGS,
    Node,
    collapse_whitespace,
    make_name_set,
)

MAX_NESTING = 10  # deeper lists and quotes are not indented further
MAX_INDENTED_LINES = 100_000  # a longer item or quote is not indented
MAX_HEADING_CHARS = 300  # a longer heading with several blocks is missing its end tag


_BREAK = "\0"  # represents <br> until whitespace has been collapsed
_RULE = "---"
_SOFT_HYPHEN = "\xad"
_FENCED = re.compile(r"(`{3,})[^\n]*\n(.*)\n\1", re.DOTALL)
# An ordinal suffix, a symbol or a footnote marker.
_PLAIN_SUPERSCRIPT = re.compile(r"\W*|st|nd|rd|th|er|re|TM|SM|\[.*\].*", re.DOTALL)
_FIELD_TAGS = make_name_set("span a time label small b strong em i button code")
_EMPHASIS_DELIMITERS = {"b": "**", "strong": "**", "i": "*", "em": "*"}
_BLOCK_SYNTAX = re.compile(r"\n(?=#{1,6} |```|~~~|>|[-=]+$)", re.MULTILINE)
_BLOCK_SYNTAX_CHARS = tuple("#`~>-=")
_LIST_ITEM = re.compile(r"(?:-|1\.) ")
_MAX_DEFINITION_PREFIX_LENGTH = 6  # three levels
_NON_PARAGRAPH_START = re.compile(r"- |\d+\. |[|>#]|```")
_BRACKET = re.compile(r"[\[\]]")
_PERMALINK_CHARS = " \n\t#¶§🔗\u200b\uf0c1"


def strip_control_markers(html: str) -> str:
    """Return `html` without the control characters that the writer uses as markers."""
    has_markers = "\1" in html or _BREAK in html  # ten times faster than a no-op `replace`
    return html.replace("\1", "").replace(_BREAK, "") if has_markers else html


def to_markdown(node: Node, base_url: str) -> tuple[str, dict[str, int]]:
    """Return the Markdown for `node` and the line index of each ID. Links use `base_url`."""
    writer = _MarkdownWriter(base_url)
    writer.write_block(node)
    blocks = writer.blocks
    if blocks[-1:] == [_RULE]:
        blocks.pop()
    return writer.anchors.resolve("\n\n".join(blocks).replace(_SOFT_HYPHEN, ""))


class _MarkdownWriter:
    """Collects inline text in `inline_chunks` until a block boundary appends it to `blocks`."""

    def __init__(self, base_url: str) -> None:
        self.base_url = base_url
        self.blocks: list[str] = []
        self.inline_chunks: list[str] = []
        self.definition_prefix = ""
        self.nesting_depth = 0
        self.link_chars = 0
        self.open_delimiters: set[str] = set()
        self.strikethrough_start: int | None = None  # an index into `inline_chunks`
        self.last_strikethrough: str | None = None  # the last chunk that closed a `~~`
        self.anchors = AnchorTracker()

    def write_children(self, node: Node) -> None:
        previous = None  # the preceding element, if directly adjacent
        is_block = node.tag in BLOCKS  # leading whitespace in a block is insignificant
        for child in node.children:
            if isinstance(child, str):
                if self.inline_chunks or not (is_block and child.isspace()):
                    self.inline_chunks.append(child)
                previous = None
                continue
            raw_attrs = child.raw_attrs
            if raw_attrs and (
                "id=" in raw_attrs
                or "name=" in raw_attrs
                or "ID=" in raw_attrs
                or "NAME=" in raw_attrs
            ):
                self.collect_anchors(child)
            tag = child.tag
            if tag in _FIELD_TAGS:
                if (
                    previous
                    and self.inline_chunks
                    and _are_separate_fields(previous, child, self.inline_chunks[-1])
                ):
                    self.inline_chunks.append(" ")
                previous = child
            elif tag == REMOVED:
                continue
            else:
                previous = None
            _HANDLERS.get(tag, _MarkdownWriter.write_children)(self, child)

    def collect_anchors(self, node: Node) -> None:
        if self.inline_chunks and node.tag in BLOCKS:
            self.end_paragraph()
        self.anchors.collect_ids(node.raw_attrs)

    def emit_block(self, block: str) -> None:
        self.blocks.append(self.anchors.add_marker(block) if self.anchors.pending_ids else block)

    def skip_element(self, node: Node) -> None:
        """Write nothing for an element that has no text."""

    def end_paragraph(self) -> None:
        if not self.inline_chunks:
            return
        if self.strikethrough_start is not None:
            self.apply_strikethrough(self.strikethrough_start)
            self.strikethrough_start = 0
        text = "".join(self.inline_chunks)
        self.inline_chunks = []
        if text.isspace() or not (text := collapse_whitespace(text)):
            return
        if _BREAK in text:
            text = re.sub("\n{3,}", "\n\n", "\n".join(map(str.strip, text.split(_BREAK)))).strip()
        if "\n" in text or text.startswith(_BLOCK_SYNTAX_CHARS):
            text = _BLOCK_SYNTAX.sub(r"\n\\", "\n" + text)[1:]
        if text.strip("\u200b\ufeff "):
            self.emit_block(text)

    def render_blocks(self, node: Node) -> list[str]:
        """Return the blocks inside `node` instead of appending them to `blocks`."""
        self.end_paragraph()
        start = len(self.blocks)
        self.write_children(node)
        self.end_paragraph()
        blocks = self.blocks[start:]
        del self.blocks[start:]
        return blocks

    # Blocks

    def write_block(self, node: Node) -> None:
        if self.inline_chunks:
            self.end_paragraph()
        self.write_children(node)
        if self.inline_chunks:
            self.end_paragraph()

    def write_heading(self, node: Node) -> None:
        if "#" in self.open_delimiters:
            self.write_block(node)
            return
        outer = self.open_delimiters
        self.open_delimiters = outer | {"#", "**"}  # a heading is bold already
        blocks = self.render_blocks(node)
        self.open_delimiters = outer
        if len(blocks) > 1 and sum(map(len, blocks)) > MAX_HEADING_CHARS:
            self.blocks += blocks
        elif blocks:
            self.blocks.append(f"{'#' * int(node.tag[1])} {collapse_whitespace(' '.join(blocks))}")

    def write_code_block(self, node: Node) -> None:
        self.end_paragraph()
        if code := extract_code(node):
            for descendant in node.find_all():
                if "id=" in descendant.raw_attrs or "name=" in descendant.raw_attrs:
                    self.anchors.collect_ids(descendant.raw_attrs)
            is_struck = self.strikethrough_start is not None and "~~" not in code
            self.emit_block(
                format_code_block(
                    strike_through(code) if is_struck else code, detect_language(node)
                )
            )

    def write_term(self, node: Node) -> None:
        """Write a `<dt>` without italics, whose asterisks would look like part of a signature."""
        outer = self.open_delimiters
        self.open_delimiters = outer | {"*"}
        self.write_block(node)
        self.open_delimiters = outer

    def write_definition(self, node: Node) -> None:
        """Write a `<dd>` with one ": " per nesting level, to show that the outer one continues."""
        outer = self.definition_prefix
        self.definition_prefix = prefix = (outer + ": ")[:_MAX_DEFINITION_PREFIX_LENGTH]
        blocks = self.render_blocks(node)
        self.definition_prefix = outer
        if blocks and not _NON_PARAGRAPH_START.match(blocks[0]):
            blocks[0] = prefix + blocks[0]
        self.blocks += blocks

    def write_blockquote(self, node: Node) -> None:
        if self.nesting_depth >= MAX_NESTING:
            self.write_block(node)
            return
        self.nesting_depth += 1
        if text := "\n\n".join(self.render_blocks(node)):
            self.blocks.append("> " + _indent_lines(text, "> "))
        self.nesting_depth -= 1

    def write_list(self, node: Node) -> None:
        if self.nesting_depth >= MAX_NESTING:
            self.write_block(node)
            return
        self.end_paragraph()
        self.nesting_depth += 1
        item_nodes = _group_list_items(node)
        items = []
        for item, marker in zip(item_nodes, _iter_list_markers(node, item_nodes), strict=True):
            if blocks := self.render_blocks(item):
                items.append(_format_list_item(marker, blocks))
        self.nesting_depth -= 1
        if items:
            self.blocks.append("\n".join(items))

    def write_rule(self, node: Node) -> None:
        self.end_paragraph()
        if self.blocks and self.blocks[-1] != _RULE:
            self.blocks.append(_RULE)

    def write_table(self, node: Node) -> None:
        if is_code_table(node):
            self.write_code_block(node)
            return
        rows = tables.get_data_rows(node)
        if not rows:
            self.write_block(node)
            return
        if caption := node.find("caption"):
            self.write_block(caption)
        self.end_paragraph()
        if text := tables.format_table(rows, self.render_cell):
            self.blocks.append(text)

    def render_cell(self, node: Node) -> str:
        if node.parent and "id=" in (raw_attrs := node.parent.raw_attrs + node.raw_attrs):
            self.anchors.collect_ids(raw_attrs)
        outer = self.open_delimiters
        self.open_delimiters = outer | {"#"}
        blocks = self.render_blocks(node)
        self.open_delimiters = outer
        return "<br>".join(map(_format_cell_block, blocks))

    # Inline elements

    def render_inline(self, node: Node) -> str:
        """Return the inline Markdown of `node`. If it contains blocks, write them and return ""."""
        chunks = self.inline_chunks
        start = len(chunks)
        self.write_children(node)
        if self.inline_chunks is not chunks:
            return ""
        text = "".join(chunks[start:])
        del chunks[start:]
        return text

    def write_delimited(self, text: str, opening: str, closing: str) -> None:
        """Write `text` between delimiters, leaving its surrounding whitespace outside them."""
        stripped = text.strip().strip(_BREAK).strip()
        self.inline_chunks.append(
            text.replace(stripped, opening + stripped + closing, 1) if stripped else text
        )

    def write_emphasis(self, node: Node) -> None:
        delimiter = _EMPHASIS_DELIMITERS[node.tag]
        if delimiter in self.open_delimiters:
            self.write_children(node)
            return
        self.open_delimiters.add(delimiter)
        text = self.render_inline(node)
        self.open_delimiters.discard(delimiter)
        if _BREAK in text.strip().strip(_BREAK) or not any(map(str.isalnum, text)):
            self.inline_chunks.append(text)
        elif (
            delimiter == "**"
            and self.inline_chunks
            and self.inline_chunks[-1].endswith(delimiter)
            and text[0].isalnum()
        ):
            # Editors split one bold run into several.
            self.inline_chunks[-1] = self.inline_chunks[-1].removesuffix(delimiter)
            self.write_delimited(text, "", delimiter)
        else:
            self.write_delimited(text, delimiter, delimiter)

    def write_strikethrough(self, node: Node) -> None:
        """Write `node` with `~~` around each of its lines, across any number of blocks."""
        if self.strikethrough_start is not None:
            self.write_children(node)
            return
        self.strikethrough_start = len(self.inline_chunks)
        self.write_children(node)
        self.apply_strikethrough(self.strikethrough_start)
        self.strikethrough_start = None

    def apply_strikethrough(self, start: int) -> None:
        lines = "".join(self.inline_chunks[start:]).replace("\n", " ").split(_BREAK)
        del self.inline_chunks[start:]
        text = _BREAK.join(map(strike_through, lines))
        if (
            text.startswith("~~")
            and self.inline_chunks
            and self.inline_chunks[-1] is self.last_strikethrough
        ):
            # Editors split one strikethrough run into several.
            self.inline_chunks[-1] = self.inline_chunks[-1][:-2]
            text = text[2:]
        if text:
            self.inline_chunks.append(text)
            self.last_strikethrough = text if text.endswith("~~") else None

    def write_sup_or_sub(self, node: Node) -> None:
        """Write a superscript or subscript with an operator: 10^3, x_(i+1)."""
        text = self.render_inline(node)
        stripped = text.strip()
        if node.tag == "sup" and _is_footnote_reference(node):
            self.inline_chunks.append(
                stripped if not stripped or stripped.startswith("[") else f"[{stripped}]"
            )
        elif not stripped or (node.tag == "sup" and _is_plain_superscript(stripped)):
            self.inline_chunks.append(text)
        else:
            operator = "_" if node.tag == "sub" else "^"
            if len(stripped) == 1 or re.fullmatch(r"[-−]?[\d.]+|\**\w+\**", stripped):
                self.write_delimited(text, operator, "")
            else:
                self.write_delimited(text, f"{operator}(", ")")

    def write_link(self, node: Node) -> None:
        if "cfemail" in node.raw_attrs:
            self.inline_chunks.append(icons.decode_cloudflare_email(node))
            return
        href = node.get("href")
        first_index = len(self.blocks)
        label = self.render_inline(node)
        if "#" in href and label and not label.strip(_PERMALINK_CHARS):
            return
        if len(self.blocks) > first_index:
            self.apply_link_to_heading(first_index, href)
        is_image = "![" in label or "email-protection" in href
        url = self.resolve_href(href) if label.strip() and not is_image else ""
        if not url or label.strip() in (url, url.rstrip("/")):
            self.inline_chunks.append(label)
        else:
            self.write_delimited(_escape_label(label.replace(_BREAK, " ")), "[", f"]({url})")

    def apply_link_to_heading(self, first_index: int, href: str) -> None:
        """Apply a link that wraps blocks, such as a card, to the first heading among them."""
        for index in range(first_index, len(self.blocks)):
            hashes, _, text = self.blocks[index].partition(" ")
            if hashes.startswith("#") and not hashes.strip("#"):
                if "](" not in text and (url := self.resolve_href(href)):
                    self.blocks[index] = f"{hashes} [{_escape_label(text)}]({url})"
                return

    def resolve_href(self, href: str) -> str:
        if not href or href.startswith("#") or self.link_chars > MAX_LINK_CHARS:
            return ""
        url = resolve_url(self.base_url, href)
        self.link_chars += len(url)
        if " " in url or url.count("(") != url.count(")"):
            return url.translate(URL_ESCAPES)
        return url

    def write_code(self, node: Node) -> None:
        if node.find("pre"):
            self.write_block(node)
        elif "\n" in (code := extract_code(node)) and (
            node.find("br") or detect_language(node) or "pre" in node.get("style")
        ):
            self.write_code_block(node)
        elif (
            code
            and (link := node.find("a"))
            and link.text() == code
            and (url := self.resolve_href(link.get("href")))
        ):
            self.inline_chunks.append(f"[{format_inline_code(code)}]({url})")
        elif code:
            self.inline_chunks.append(format_inline_code(code))

    def write_image(self, node: Node) -> None:
        alt = icons.get_alt_text(node)
        image_url = icons.get_image_url(node)
        # A formula image has its TeX as the alt text.
        if alt and "math" in node.get("class") + image_url:
            self.inline_chunks.append(f"${alt}$")
        elif image_url and (url := self.resolve_href(image_url)):
            self.inline_chunks.append(f"![{_escape_label(alt)}]({url})")
        elif node.get("src").startswith("data:") and any(map(str.isalnum, alt)):
            self.inline_chunks.append(f"![{_escape_label(alt)}]")
        elif alt and "avatar" not in node.raw_attrs:
            self.inline_chunks.append(f" {alt} " if alt.isascii() else alt)

    def write_span(self, node: Node) -> None:
        if "cfemail" in node.raw_attrs:
            self.inline_chunks.append(icons.decode_cloudflare_email(node))
        else:
            self.write_children(node)

    def write_line_break(self, node: Node) -> None:
        self.inline_chunks.append(_BREAK)


_HANDLERS: dict[str, Callable[[_MarkdownWriter, Node], None]] = {
    **dict.fromkeys(BLOCKS, _MarkdownWriter.write_block),
    **dict.fromkeys(HEADINGS, _MarkdownWriter.write_heading),
    **dict.fromkeys(_EMPHASIS_DELIMITERS, _MarkdownWriter.write_emphasis),
    **dict.fromkeys(STRIKETHROUGH_TAGS, _MarkdownWriter.write_strikethrough),
    **dict.fromkeys(("ul", "ol"), _MarkdownWriter.write_list),
    **dict.fromkeys(("code", "kbd", "samp", "tt"), _MarkdownWriter.write_code),
    "a": _MarkdownWriter.write_link,
    "blockquote": _MarkdownWriter.write_blockquote,
    "br": _MarkdownWriter.write_line_break,
    "hr": _MarkdownWriter.write_rule,
    "img": _MarkdownWriter.write_image,
    "dt": _MarkdownWriter.write_term,
    "dd": _MarkdownWriter.write_definition,
    "span": _MarkdownWriter.write_span,
    **dict.fromkeys(("script", "style"), _MarkdownWriter.skip_element),
    "pre": _MarkdownWriter.write_code_block,
    "sup": _MarkdownWriter.write_sup_or_sub,
    "sub": _MarkdownWriter.write_sup_or_sub,
    "table": _MarkdownWriter.write_table,
}


def _is_footnote_reference(superscript: Node) -> bool:
    link = superscript.find("a") or superscript.parent
    return link is not None and link.tag == "a" and "#" in link.get("href")


def _is_plain_superscript(text: str) -> bool:
    return bool(_PLAIN_SUPERSCRIPT.fullmatch(text)) and text not in "+-−"


def _group_list_items(list_node: Node) -> list[Node]:
    """Return the list items. Content between items, often a sublist, joins the previous one."""
    items: list[Node] = []
    for child in list_node.children:
        if isinstance(child, str) and child.isspace() and not items:
            continue
        is_item = isinstance(child, Node) and child.tag in BLOCKS and child.tag not in ("ul", "ol")
        if is_item or not items:
            items.append(Node("li"))
        items[-1].children.append(child)
    return items


def _iter_list_markers(list_node: Node, items: list[Node]) -> Iterator[str]:
    """Yield each item's marker, preserving the page's numbering so that references stay valid."""
    if list_node.tag != "ol":
        yield from ["- "] * len(items)
        return
    step = -1 if list_node.has("reversed") else 1
    number = _parse_integer(list_node.get("start"), len(items) if step < 0 else 1)
    for item in items:
        element = next(iter(item.get_child_elements()), item)
        number = _parse_integer(element.get("value"), number)
        yield f"{_format_list_number(number, list_node.get('type'))}. "
        if element.tag == "li":
            number += step


def _parse_integer(text: str, default: int) -> int:
    return int(text) if re.fullmatch("-?[0-9]{1,9}", text) else default


def _format_list_number(number: int, list_type: str) -> str:
    if list_type in ("a", "A") and 0 < number <= 26:
        return chr(ord(list_type) + number - 1)
    if list_type in ("i", "I") and 0 < number < 40:
        return format_roman(number).upper() if list_type == "I" else format_roman(number)
    return str(number)


def _are_separate_fields(previous: Node, current: Node, previous_text: str) -> bool:
    """Return True if two adjacent elements are fields separated by CSS, not parts of a word."""
    if not previous_text[-1:].isalnum() and not previous_text.endswith((")", "**", "`", "~~")):
        return False
    first_child = current.children[0] if current.children else ""
    current_text = first_child if first_child and isinstance(first_child, str) else current.text()
    if not current_text[:1].isalnum() and not current_text.startswith(("$", "€", "£", "¥")):
        return False
    if previous.tag == current.tag and previous.tag in ("a", "label", "button"):
        return True
    is_styled = (
        "class" in previous.raw_attrs
        or "class" in current.raw_attrs
        or "time" in (previous.tag, current.tag)
    )
    in_sentence = current.parent is not None and current.parent.tag in ("p", "dt", *HEADINGS)
    return (
        is_styled
        and (len(previous_text) > 1 or (previous_text.isdigit() and not in_sentence))
        and not (in_sentence and (current_text[0].islower() or not current_text.isascii()))
    )


def _format_cell_block(block: str) -> str:
    """Return `block` on one line, with `<br>` for its line breaks."""
    if block.startswith("```") and (code := _FENCED.match(block)):
        opening = block[: code.start(2)].rstrip().lstrip("`")
        lines = (format_inline_code(line) for line in code[2].split("\n") if line.strip())
        return "<br>".join(lines) + "".join(re.findall("\x01.*", opening))
    return "<br>".join(line.strip() for line in block.split("\n") if line.strip())


def _format_list_item(marker: str, blocks: list[str]) -> str:
    continuation = (("\n" if _LIST_ITEM.match(block) else "\n\n") + block for block in blocks[1:])
    return marker + _indent_lines(blocks[0] + "".join(continuation), " " * len(marker))


def _indent_lines(text: str, prefix: str) -> str:
    """Return `text` with `prefix` before every line except the first."""
    if text.count("\n") > MAX_INDENTED_LINES:
        return text
    return text.replace("\n", "\n" + prefix).replace(f"\n{prefix}\n", f"\n{prefix.rstrip()}\n")


def _escape_label(text: str) -> str:
    return text if text.count("[") == text.count("]") else _BRACKET.sub(r"\\\g<0>", text)
