"""Parse any string into a small HTML tree, in linear time and bounded memory.

One regular expression finds the tags, and attributes are parsed on demand, because `html.parser`
alone takes longer than selecting a page's content and converting it to Markdown.
"""

from __future__ import annotations

import re
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import lru_cache, partial
from html import unescape
from html.entities import html5

from ...util.deadline import get_current_deadline

MAX_DEPTH = 150  # deeper elements become siblings, so that callers may recurse
MAX_TAGS = 120_000  # counts end tags and comments; the remainder is dropped, to bound memory


def make_name_set(text: str) -> frozenset[str]:
    """Return the set of the space-separated names in `text`, interned."""
    return frozenset(map(sys.intern, text.split()))


HEADINGS = make_name_set("h1 h2 h3 h4 h5 h6")
CELLS = make_name_set("td th")
ROW_GROUPS = make_name_set("thead tbody tfoot")
STRIKETHROUGH_TAGS = make_name_set("del s strike")
_TABLE_PARTS = CELLS | ROW_GROUPS | make_name_set("table tr caption")
_PARAGRAPH_CLOSERS = HEADINGS | make_name_set(
    "address article aside blockquote center details dialog div dl fieldset figcaption figure "
    "footer form header hgroup hr main menu nav ol p pre section summary table ul"
)
BLOCKS = _PARAGRAPH_CLOSERS | _TABLE_PARTS | make_name_set("html body li dd dt legend")
_WORD_SEPARATORS = BLOCKS | {"br", "option"}
_VOID = make_name_set("area base br col embed hr img input link meta param source track wbr")
REMOVED = "#removed"  # the tag of an element that was filtered out
_NON_TEXT_TAGS = make_name_set("script style iframe noembed noframes")
_INVISIBLE_TAGS = _NON_TEXT_TAGS | {REMOVED}
_RAW_TEXT_END = {
    tag: re.compile(rf"</(?i:{tag})(?=[\s/>])", re.ASCII)
    for tag in _NON_TEXT_TAGS | {"title", "textarea"}
}

# A start tag closes the nearest open element of the first set, unless an element of the second set
# (the scope boundaries) is nearer.
_LIST_SCOPE = BLOCKS - make_name_set("address div p")
_IMPLIED_END = {
    **dict.fromkeys(
        _PARAGRAPH_CLOSERS, (make_name_set("p"), BLOCKS | make_name_set("button noscript template"))
    ),
    **dict.fromkeys(("dd", "dt"), (make_name_set("dd dt"), _LIST_SCOPE)),
    **dict.fromkeys(CELLS, (CELLS, make_name_set("table tr"))),
    **dict.fromkeys(ROW_GROUPS, (ROW_GROUPS, make_name_set("table"))),
    "tr": (make_name_set("tr"), make_name_set("table")),
    "li": (make_name_set("li"), _LIST_SCOPE),
    "a": (make_name_set("a"), BLOCKS),
    "option": (make_name_set("option"), make_name_set("select datalist")),
    "body": (make_name_set("head"), BLOCKS),
}
# Scope boundaries for end tags. Any other end tag stops at the nearest block element.
_CELL_SCOPE = CELLS | make_name_set("table template")
_END_TAG_SCOPES = {
    **dict.fromkeys(
        (BLOCKS - {"form"}) | make_name_set("a button noscript object select svg"), _CELL_SCOPE
    ),
    **dict.fromkeys(_TABLE_PARTS, make_name_set("table")),
    "li": _CELL_SCOPE | make_name_set("ol ul"),
    "template": make_name_set(""),
}
# Whitespace before these tags is only source formatting.
_IGNORES_PRECEDING_SPACE = CELLS | make_name_set("li tr p ul dt dd meta link")
_NEVER_CLOSED = make_name_set("body html")
# A shared string for each common tag is faster to compare and look up than a copy per element.
_INTERNED_TAGS = {
    tag: tag for tag in BLOCKS | _VOID | make_name_set("a b i em span strong code svg")
}
# For each start tag, the parents in which it never closes an element.
_NON_CLOSING_PARENTS = {
    tag: scope_boundaries - targets for tag, (targets, scope_boundaries) in _IMPLIED_END.items()
}

_TAG_NAME = r"[a-zA-Z][^ >/\t-\r]*"
_ANY_ATTRIBUTES = r"""(?:=\s*(?:"[^"]*"?|'[^']*'?|[^\s>]*)[^>=]*){0,500}[^>]*"""
# Most tags have up to four double-quoted values, which match much faster without a repetition.
_QUOTED_ATTRIBUTES = r'(?:="[^"]*"[^>=]*' * 4 + "|)" * 4
_ATTRIBUTES = f"[^>=]*{_QUOTED_ATTRIBUTES}(?:(?=>)|{_ANY_ATTRIBUTES})"
# A token is a start tag with the preceding text, or a comment; then text; then an end tag. Each
# part is optional, and a leaf element is one token. A tag that has begun cannot fail to match,
# which keeps the time linear: an unterminated construct extends to the end of the page, as in a
# browser. Repetitions are bounded because each iteration uses memory in the regex engine.
_TOKEN = re.compile(
    rf"""(?:
        ([^<]*)<({_TAG_NAME})({_ATTRIBUTES})>?
      | <!--(?:-?>|.*?(?:--!?>|\Z))
      | <(?:[!?]|/(?![a-zA-Z]))[^>]*>?
      | (?!\Z)
    )
    ([^<]*)
    (?:</({_TAG_NAME})(?:>|{_ATTRIBUTES}>?)|((?:<(?![a-zA-Z!?/])[^<]*){{1,500}})|)""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_unescape = lru_cache(maxsize=256)(unescape)
_TAGS_PER_DEADLINE_CHECK = 2000
_SLICE_CHARS = 50_000
_SLICE = re.compile(rf".{{1,{_SLICE_CHARS}}}\S*", re.DOTALL)
_ATTRIBUTE = re.compile(r"""([^\s/=]+)(?:\s*=\s*(?:"([^"]*)|'([^']*)|(\S*))["']?)?""", re.ASCII)
_CHARACTER_REFERENCE = re.compile(
    r"&(?:#[0-9]{1,8};?|#[xX][0-9a-fA-F]{1,8};?|[a-zA-Z][a-zA-Z0-9]{1,31}[;=]?)"
)


def collapse_whitespace(text: str) -> str:
    """Return `text` on one line, with each run of whitespace replaced by one space."""
    if text.isprintable() and "  " not in text:
        return text.strip()
    if len(text) <= _SLICE_CHARS:
        return " ".join(text.split())
    # A list of all the words of a huge text would take twenty times its memory.
    return " ".join(filter(None, (" ".join(match[0].split()) for match in _SLICE.finditer(text))))


def _parse_attribute(raw_attrs: str, name: str) -> str | None:
    """Return the value of attribute `name` in any quoting style, or None if it is absent."""
    for match in _ATTRIBUTE.finditer(raw_attrs):
        if match[1].lower() == name:
            return match[2] or match[3] or match[4] or ""
    return None


class Node:
    """An element. Its text children have their entities decoded and their whitespace intact."""

    __slots__ = ("children", "parent", "raw_attrs", "tag")

    def __init__(self, tag: str, raw_attrs: str = "", parent: Node | None = None) -> None:
        self.tag = tag
        self.raw_attrs = raw_attrs  # unparsed, for fast substring checks
        self.parent = parent
        self.children: list[Node | str] = []

    def get(self, name: str) -> str:
        """Return the value of attribute `name` (lower case), or "" if it is absent."""
        return self._get_attribute(name) or ""

    def has(self, name: str) -> bool:
        """Return True if attribute `name` is present, even without a value."""
        return self._get_attribute(name) is not None

    def _get_attribute(self, name: str) -> str | None:
        raw_attrs = self.raw_attrs
        if name not in raw_attrs and name not in raw_attrs.lower():
            return None
        prefix, separator, suffix = raw_attrs.partition(f' {name}="')
        # Fast path for the common form, name="value".
        if separator and "'" not in prefix and not prefix.count('"') % 2:
            value: str | None = suffix.partition('"')[0]
        else:
            value = _parse_attribute(raw_attrs, name)
        return (
            _CHARACTER_REFERENCE.sub(_decode_in_attribute, value)
            if value and "&" in value
            else value
        )

    @property
    def classes(self) -> list[str]:
        return self.get("class").split()

    def remove(self) -> None:
        """Exclude this element from the text.

        Its attributes stay readable. A table cell is only emptied, so that it keeps its column.
        """
        if self.tag in CELLS:
            self.children = []
        else:
            self.tag = REMOVED

    def replace_with_text(self, tag: str, text: str) -> None:
        self.tag = tag
        self.children = [text]

    def iter_ancestors(self) -> Iterator[Node]:
        node = self
        while node.parent:
            node = node.parent
            yield node

    def is_visible(self) -> bool:
        """Return True if neither this element nor an ancestor was removed."""
        return self.tag != REMOVED and (self.parent is None or self.parent.is_visible())

    def is_inside(self, other: Node) -> bool:
        return self is other or (self.parent is not None and self.parent.is_inside(other))

    def get_child_elements(self) -> list[Node]:
        return [child for child in self.children if isinstance(child, Node)]

    def get_sole_text(self) -> str | None:
        """Return the only child if it is text, else None. Most code and links need no traversal."""
        child = self.children[0] if len(self.children) == 1 else None
        return child if isinstance(child, str) else None

    def text(self) -> str:
        """Return the text on one line, without scripts and styles.

        Block elements and `<br>` separate words.
        """
        chunks: list[str] = []
        self._collect_text(chunks)
        return collapse_whitespace("".join(chunks))

    def _collect_text(self, chunks: list[str]) -> None:
        for child in self.children:
            if isinstance(child, str):
                chunks.append(child)
            elif child.tag in _WORD_SEPARATORS:
                chunks.append(" ")
                child._collect_text(chunks)
                chunks.append(" ")
            elif child.tag not in _INVISIBLE_TAGS:
                child._collect_text(chunks)

    def find_all(
        self, tag: str | None = None, cls: str | None = None, id: str | None = None
    ) -> list[Node]:
        """Return the descendants that match every specified filter, in document order."""
        return list(self._iter_matches(tag, cls, id))

    def find(
        self, tag: str | None = None, cls: str | None = None, id: str | None = None
    ) -> Node | None:
        if self.get_sole_text() is not None:
            return None
        return next(self._iter_matches(tag, cls, id), None)

    def iter_descendants(self) -> Iterator[Node]:
        return self._iter_matches(None, None, None)

    def _iter_matches(self, tag: str | None, cls: str | None, id: str | None) -> Iterator[Node]:
        pending = self.children[::-1]
        while pending:
            node = pending.pop()
            if isinstance(node, str):
                continue
            if (
                (tag is None or node.tag == tag)
                and (cls is None or (cls in node.raw_attrs and cls in node.classes))
                and (id is None or node.get("id") == id)
            ):
                yield node
            if node.children and node.tag != REMOVED:
                pending += node.children[::-1]


class Document(Node):
    """The root of a parsed page."""

    __slots__ = ("elements", "elements_by_tag", "truncated")

    def __init__(self) -> None:
        super().__init__("#document")
        self.elements: list[Node] = []  # in document order
        # Indexed by original tag.
        self.elements_by_tag: defaultdict[str, list[Node]] = defaultdict(list)
        self.truncated = False  # whether the page had more than MAX_TAGS

    def find_by_tags(self, *tags: str) -> list[Node]:
        """Return the elements that had one of `tags` in the HTML, even if since changed."""
        return [node for tag in tags for node in self.elements_by_tag.get(tag, ())]

    def release(self) -> None:
        """Clear every `parent` reference, so that the tree is freed without the cycle collector."""
        for node in self.elements:
            node.parent = None


ResumeOffsetFinder = Callable[[Node, int], int]


def parse(
    html: str,
    skippable_tags: Collection[str] = (),
    find_resume_offset: ResumeOffsetFinder = lambda _, start: start,
    should_keep_text: Callable[[Node], bool] = lambda _: True,
) -> Document:
    """Parse `html` into a tree. Implied elements such as `<body>` and `<tbody>` are not created.

    After a start tag in `skippable_tags`, parsing resumes at the offset that `find_resume_offset`
    returns. A script or style is left empty unless `should_keep_text` returns True for it.
    """
    raw_text_handlers = dict.fromkeys(
        _RAW_TEXT_END, partial(_consume_raw_text, html, should_keep_text)
    )
    content_handlers = dict.fromkeys(skippable_tags, find_resume_offset) | raw_text_handlers
    document = Document()
    stack: list[Node] = [document]
    parse_batch = partial(_parse_batch, html, stack, document.elements, content_handlers)
    offset = tag_count = next_check = 0
    while offset < len(html) and tag_count < MAX_TAGS:
        if tag_count >= next_check:
            get_current_deadline().check()
            next_check = tag_count + _TAGS_PER_DEADLINE_CHECK
        offset, batch_tag_count = parse_batch(
            offset, min(_TAGS_PER_DEADLINE_CHECK, MAX_TAGS - tag_count)
        )
        tag_count += batch_tag_count
    elements_by_tag = document.elements_by_tag
    for node in document.elements:
        elements_by_tag[node.tag].append(node)
    document.truncated = offset < len(html)
    return document


def _parse_batch(  # noqa: C901 (a call for each tag would add a tenth to the time)
    html: str,
    stack: list[Node],
    elements: list[Node],
    content_handlers: Mapping[str, ResumeOffsetFinder],
    offset: int,
    max_tags: int,
) -> tuple[int, int]:
    """Parse about `max_tags` tags from `offset`. Return the next offset and the tag count."""
    current = stack[-1]
    tag_count = 0
    for token in _TOKEN.finditer(html, offset):
        leading_text, tag, raw_attrs, text, end_tag, literal_text = token.groups()
        tag_count += 2 if tag and end_tag else 1
        if tag:
            if leading_text and not (tag in _IGNORES_PRECEDING_SPACE and leading_text.isspace()):
                current.children.append(
                    _decode_entities(leading_text) if "&" in leading_text else leading_text
                )
            tag = _INTERNED_TAGS.get(tag) or tag.lower()
            if (
                tag in _NON_CLOSING_PARENTS and current.tag not in _NON_CLOSING_PARENTS[tag]
            ) or len(stack) > MAX_DEPTH:
                current = _close_implied_elements(tag, stack)
            node = Node(tag, raw_attrs, current)
            current.children.append(node)
            elements.append(node)
            if tag not in _VOID and not (
                raw_attrs and raw_attrs[-1] == "/" and _is_self_closing(raw_attrs)
            ):
                stack.append(current := node)
                if (
                    tag in content_handlers
                    and (end := content_handlers[tag](node, start := token.start(4))) > start
                ):
                    return end, tag_count
        if literal_text:
            text += literal_text
        if text:
            current.children.append(_decode_entities(text) if "&" in text else text)
        if end_tag == current.tag and end_tag not in _NEVER_CLOSED:
            stack.pop()
            current = stack[-1]
        elif end_tag:
            current = _handle_end_tag(stack, end_tag.lower())
        if tag_count >= max_tags:
            return token.end(), tag_count
    return len(html), tag_count


def _close_implied_elements(tag: str, stack: list[Node]) -> Node:
    """Close the elements that a start tag `tag` ends, and return the new element's parent."""
    if tag in _IMPLIED_END:
        _close_nearest(stack, *_IMPLIED_END[tag])
    if len(stack) > MAX_DEPTH:
        stack.pop()
    return stack[-1]


def _is_self_closing(raw_attrs: str) -> bool:
    """Return True unless the final slash ends an unquoted value, as in `<a href=/docs/>`."""
    return raw_attrs[-2:-1] in "\"' \t\r\n" or "=" not in raw_attrs


def _handle_end_tag(stack: list[Node], tag: str) -> Node:
    """Close the element that end tag `tag` matches, and return the innermost open element."""
    if tag not in _NEVER_CLOSED:
        targets = HEADINGS if tag in HEADINGS else frozenset((tag,))
        _close_nearest(stack, targets, _END_TAG_SCOPES.get(tag, BLOCKS))
    return stack[-1]


def _close_nearest(
    stack: list[Node], targets: frozenset[str], scope_boundaries: frozenset[str]
) -> None:
    for node in reversed(stack):
        if node.tag in targets:
            while stack.pop() is not node:
                pass
            return
        if node.tag in scope_boundaries:
            return


def _consume_raw_text(
    html: str, should_keep_text: Callable[[Node], bool], node: Node, start: int
) -> int:
    """Store the raw text of `node`, which begins at `start`, and return its end offset."""
    # `str.find` reaches the first candidate faster than the pattern does.
    end_tag = _RAW_TEXT_END[node.tag].search(html, max(start, html.find("<", start)))
    end = end_tag.start() if end_tag else len(html)
    if node.tag not in _NON_TEXT_TAGS:
        node.children.append(_decode_entities(html[start:end]))
    elif should_keep_text(node):
        node.children.append(html[start:end])
    return end


def _decode_entities(text: str) -> str:
    # Not `unescape` on the whole text: it raises on a reference of several thousand digits.
    return _CHARACTER_REFERENCE.sub(lambda match: _unescape(match[0]), text)


def _decode_in_attribute(match: re.Match[str]) -> str:
    """Decode only complete entity names, so that the URL "?a=1&copy=2&region=3" is preserved."""
    reference = match[0]
    return _unescape(reference) if reference[1] == "#" else html5.get(reference[1:], reference)
