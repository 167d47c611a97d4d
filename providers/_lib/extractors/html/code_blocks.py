"""Recover source code and its language from a highlighter's markup."""

from __future__ import annotations

import re
from functools import lru_cache

from ...util.text import normalize_separators
from ..markdown_syntax import strike_through
from .class_hints import get_class_tokens
from .icons import decode_cloudflare_email
from .parser import BLOCKS, REMOVED, STRIKETHROUGH_TAGS, Node, make_name_set

_MAX_LANGUAGE_DEPTH = 3  # ancestors that may declare the language
_MAX_LANGUAGE_ATTRS_LENGTH = 500  # bounded, since many blocks may share one wrapper
_LANGUAGE = re.compile(
    r"""(?:[\s"'=](?:language-|lang-|highlight-(?:source-)?|brush:\s?|sourceCode\s)"""
    r"""|data-lang(?:uage)?=["']?)([a-z][\w+#]{0,19})""",
    re.IGNORECASE,
)
_PLAIN_TEXT_LANGUAGES = make_name_set("default none text plain plaintext txt auto undefined")
_GUTTER = re.compile(
    r"""[\s"'=_-](?:gutter|linenos?|lnt?|line-?num(?:ber)?s?(?:-rows)?|ln-numbers|numbering)"""
    r"""(?:[\s"']|$)""",
    re.IGNORECASE,
)
_MAX_GUTTER_ATTRS_LENGTH = 2000
_UNSELECTABLE = re.compile(r"user-select:\s*none|select-none")
_CODE_HINTS = make_name_set("code highlight fragment syntax listing source data-lang")
_PRESERVES_WHITESPACE = re.compile(r"white-space:\s*pre[;\"']")
_LINE_CLASS = re.compile(r"""class=["']?(?:[^"'>]{0,80}[\s_-])?line(?![\w-])""")
# Text directly inside these elements is only source formatting.
_ROW_CONTAINERS = make_name_set("table tbody tr ol ul")


def _is_gutter(node: Node) -> bool:
    """Return True if `node` contains line numbers. Numbered code may have the same classes."""
    has_class_hint = _has_gutter_attrs(node.raw_attrs[:_MAX_GUTTER_ATTRS_LENGTH])
    return has_class_hint and node.text().replace(" ", "").isdecimal()


@lru_cache(maxsize=256)  # a highlighter has few token types
def _has_gutter_attrs(raw_attrs: str) -> bool:
    return bool(_GUTTER.search(raw_attrs) or _UNSELECTABLE.search(raw_attrs))


def is_code_table(table: Node) -> bool:
    """Return True if `table` is line numbers beside code. Remove numbers without a gutter class."""
    row = table.find("tr")
    cells = row.get_child_elements() if row else []
    if len(cells) != 2:
        return False
    numbers = cells[0].text().split()
    has_line_numbers = cells[1].find("pre") and numbers == [str(n + 1) for n in range(len(numbers))]
    if has_line_numbers and (len(numbers) > 1 or (numbers and cells[0].find("pre"))):
        cells[0].remove()
        return True
    return _is_gutter(cells[0]) or cells[0].has("data-line-number")


def may_be_code(raw_attrs: str) -> bool:
    """Return True if `raw_attrs` may belong to a code block. This is a fast prefilter."""
    prefix = raw_attrs[:_MAX_LANGUAGE_ATTRS_LENGTH]
    for hint in _CODE_HINTS:
        if hint in prefix:
            return True
    return "white-" in prefix and bool(_PRESERVES_WHITESPACE.search(prefix))


def is_code_div(node: Node) -> bool:
    """Return True if the `<div>` is a code block whose lines come from CSS instead of `<pre>`."""
    if not may_be_code(node.raw_attrs):
        return False
    children = node.get_child_elements()
    if children and children[0].tag == "div" and _LINE_CLASS.search(children[0].raw_attrs):
        # Keep only the lines: other children are tooltips.
        node.children = [line for line in children if _LINE_CLASS.search(line.raw_attrs)]
        return True
    if any(child.tag in BLOCKS or child.tag in ("a", "button", "img") for child in children):
        return False
    direct_text = "".join(child for child in node.children if isinstance(child, str))
    has_class_hint = (
        {"code", "codeblock", "highlight"} & get_class_tokens(node)
        or "-lang" in node.raw_attrs
        or "pre" in node.get("style")
    )
    return bool(
        has_class_hint
        and ("\n" in normalize_separators(direct_text).strip() or (children and node.find("br")))
        and not node.find("pre")
    )


def extract_code(node: Node) -> str:
    """Return the code in `node`, with line breaks and indentation but without line numbers."""
    text = node.get_sole_text()
    if text is None:
        collector = _CodeCollector()
        collector.collect_children(node)
        text = collector.build_text()
    text = normalize_separators(text).replace("\xa0", " ")
    first_line_offset = text.rfind("\n", 0, len(text) - len(text.lstrip())) + 1
    return text[first_line_offset:].rstrip()


def _is_code_variant(node: Node) -> bool:
    """Return True if `node` is a `<code>` in a `<pre>` that has one per language or per line."""
    if node.tag != "code" or not node.parent or node.parent.tag != "pre":
        return False
    return all(
        child.tag in ("code", REMOVED) if isinstance(child, Node) else child.isspace()
        for child in node.parent.children[:20]
    )


def _format_script(text: str) -> str:
    """Return a superscript or subscript as one operand, or "" for a symbol or footnote marker."""
    if text.lstrip("-−").isalnum():
        return text
    return f"({text})" if any(map(str.isalnum, text)) and not text.startswith("[") else ""


class _CodeCollector:
    def __init__(self) -> None:
        self.chunks: list[str] = []
        # Indexes of the chunks that are a bare number at the start of a line.
        self.number_indexes: list[int] = []
        self.skip_next_newline = False  # set when an element has already ended the line
        self.is_struck = False

    @property
    def at_line_start(self) -> bool:
        return not self.chunks or self.chunks[-1].endswith("\n")

    def collect_children(self, node: Node) -> None:
        for child in node.children:
            if not isinstance(child, str):
                self.collect_element(child)
            elif node.tag not in _ROW_CONTAINERS:
                text = normalize_separators(child)
                if self.skip_next_newline:
                    text = text.removeprefix("\n")
                if text:
                    self.chunks.append(text)
                self.skip_next_newline = child.endswith("\r")  # a tag may split a CRLF

    def collect_element(self, node: Node) -> None:
        tag, raw_attrs = node.tag, node.raw_attrs
        if tag == "br":
            if not self.skip_next_newline:
                self.chunks.append("\n")
            self.skip_next_newline = False
        elif tag in ("sup", "sub") and (script := _format_script(node.text())):
            self.chunks.append(("_" if tag == "sub" else "^") + script)
        elif tag in STRIKETHROUGH_TAGS and not self.is_struck:
            self.collect_strikethrough(node)
        elif "cfemail" in raw_attrs:
            self.chunks.append(decode_cloudflare_email(node))
        elif tag != REMOVED and not (raw_attrs and _is_gutter(node)):
            is_line = (tag in BLOCKS and tag != "td") or (
                "line" in raw_attrs and _LINE_CLASS.search(raw_attrs)
            )
            if is_line or _is_code_variant(node):
                self.collect_line(node)
            else:
                self.collect_inline(node)

    def collect_strikethrough(self, node: Node) -> None:
        first_index = len(self.chunks)
        self.is_struck = True
        self.collect_children(node)
        self.is_struck = False
        if len(self.chunks) > first_index:
            self.chunks[first_index:] = [strike_through("".join(self.chunks[first_index:]))]
            while self.number_indexes and self.number_indexes[-1] >= first_index:
                self.number_indexes.pop()

    def collect_inline(self, node: Node) -> None:
        first_index = len(self.chunks)
        starts_line = self.at_line_start
        self.collect_children(node)
        is_number = (
            len(self.chunks) == first_index + 1 and self.chunks[first_index].strip().isdecimal()
        )
        if starts_line and is_number and first_index not in self.number_indexes[-1:]:
            self.number_indexes.append(first_index)

    def collect_line(self, node: Node) -> None:
        first_index = len(self.chunks)
        self.skip_next_newline = self.skip_next_newline and node.tag not in BLOCKS
        self.collect_children(node)
        is_blank = len(self.chunks) == first_index and _LINE_CLASS.search(node.raw_attrs)
        if is_blank or not self.at_line_start:
            self.chunks.append("\n")
            self.skip_next_newline = True

    def build_text(self) -> str:
        """Join the chunks, omitting consecutive numbers that start every line and adjoin code."""
        code = "".join(self.chunks)
        numbers = [self.chunks[index].strip() for index in self.number_indexes]
        if len(numbers) < 2 or len(numbers) != code.strip().count("\n") + 1 or len(numbers[0]) > 6:
            return code
        is_consecutive = numbers == [str(int(numbers[0]) + step) for step in range(len(numbers))]
        if is_consecutive and re.search(r"(?m)^\s*\d+[^\s\d.,:|)]", code):
            for index in self.number_indexes:
                self.chunks[index] = ""
        return "".join(self.chunks)


def detect_language(node: Node) -> str:
    """Return the language declared on the `<code>`, its `<pre>` or a wrapper, or ""."""
    element: Node | None = node.find("code") or node
    for _ in range(_MAX_LANGUAGE_DEPTH + 1):
        if element is None:
            break
        if match := _LANGUAGE.search(element.raw_attrs, 0, _MAX_LANGUAGE_ATTRS_LENGTH):
            language = match[1].lower()
            return "" if language in _PLAIN_TEXT_LANGUAGES else language
        element = element.parent
    return ""
