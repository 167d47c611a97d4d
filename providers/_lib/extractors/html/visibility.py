"""Determine which elements a user can see, immediately or by operating a control.

Hidden text that no control reveals is omitted, because it is a common prompt injection vector.
"""

from __future__ import annotations

import re
from functools import cached_property
from itertools import islice, pairwise

from .class_hints import get_class_tokens
from .parser import HEADINGS, Document, Node, make_name_set

_HIDING_STYLE = re.compile(
    r"display\s*:\s*none|visibility\s*:\s*hidden"
    r"|(?<![\w-])(?:opacity|font-size)\s*:\s*0(?:\.0+)?(?![.\d])"
    r"|(?:left|top|indent)\s*:\s*-\d{4}",
    re.IGNORECASE,
)
# Much faster to search for, since it starts with a fixed character.
_HIDING_VALUE = re.compile(r":(?:\s*(?:none|hidden|-\d{4})|(?<=[ye\s]:)\s*0)", re.IGNORECASE)
_HIDING_CLASSES = make_name_set("hidden hide d-none is-hidden invisible")
_SCREEN_READER_CLASSES = make_name_set("sr-only visually-hidden visuallyhidden screen-reader-text")
_RESPONSIVE_DISPLAY_CLASS = re.compile(r"\b(?:sm|md|lg|xl)[:-](?:block|flex|grid|inline|table)")
# The attributes in which a control references its panel.
_CONTROL_TARGET = re.compile(
    r"""(?:aria-controls=|-target=|popovertarget=)["']?#?([^"'<>]{1,200})"""
)
_PLACEHOLDER_SWAP_CALL = re.compile(r"""\(["']([\w:-]{1,40})["'], ?["']([\w:-]{1,40})["']\)""")
_INTERACTIVE_ATTRS = re.compile(
    r"aria-expanded|onclick|[@:-]click|toggle|accordion|role=.?(?:tab|button)"
)
_CONTROL_TAGS = make_name_set("button summary label")
_CONTENT_TOKENS = make_name_set("article content main")
_MAX_PLACEHOLDER_DEPTH = 50  # bounds the nesting of fragments
_MAX_TAB_BAR_NODES = 80  # children of a tab bar and of its parent
_MAX_CONTROL_DESCENDANTS = 12  # searched in the header before a panel


def may_hide(raw_attrs: str) -> bool:
    """Return True if `raw_attrs` may hide an element. This prefilter runs on every element."""
    if (
        "hid" in raw_attrs
        or "sr-" in raw_attrs
        or "d-none" in raw_attrs
        or "invisible" in raw_attrs
    ):
        return True
    is_styled = ("style" in raw_attrs or "STYLE" in raw_attrs) and _HIDING_VALUE.search(raw_attrs)
    if is_styled and _HIDING_STYLE.search(raw_attrs, raw_attrs.lower().find("style")):
        return True
    return "-reader-" in raw_attrs or "HIDDEN" in raw_attrs


def is_screen_reader_only(node: Node) -> bool:
    return not _SCREEN_READER_CLASSES.isdisjoint(node.classes)


def is_hidden(node: Node) -> bool:
    if node.has("hidden"):
        return node.get("hidden") != "until-found"
    classes = node.get("class")
    if not _HIDING_CLASSES.isdisjoint(classes.split()) and not _RESPONSIVE_DISPLAY_CLASS.search(
        classes
    ):
        return True
    style = node.get("style")
    # A page that fades its sections in starts them transparent.
    fades_in = "transform" in style or "transition" in style
    return bool(style and _HIDING_STYLE.search(style.replace("opacity", "") if fades_in else style))


def is_pending_content(node: Node) -> bool:
    """Return True if the hidden `node` is named as content and keeps its space in the layout.

    A page hides its content that way until it has loaded. Dialogs use `display: none`.
    """
    style = node.get("style")
    keeps_space = "display" not in style and ("visibility" in style or "opacity" in style)
    return keeps_space and not _CONTENT_TOKENS.isdisjoint({node.tag, *get_class_tokens(node)})


def is_wechat_article(node: Node) -> bool:
    """Return True for the body of a WeChat article, which can be shorter than the page footer."""
    return (
        "js_content" in node.raw_attrs
        and node.get("id") == "js_content"
        and is_pending_content(node)
    )


class Visibility:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.hidden_elements: list[tuple[Node, str]] = []  # with their original tags
        self._headers_by_parent: dict[Node, dict[Node, Node]] = {}
        self._is_control_header: dict[Node, bool] = {}

    def is_visible(self, node: Node) -> bool:
        """Return True if `node`, which passed `may_hide`, is visible or a control reveals it."""
        if node.tag in ("html", "body"):
            return True
        if node.tag in ("input", "i") or (not node.children and node.tag != "img"):
            return not is_hidden(node)  # there is no text to reveal
        if is_screen_reader_only(node):
            return False
        if not is_hidden(node):
            # An `aria-hidden` element is a duplicate or decoration, unless it is a panel.
            is_decorative = node.get("aria-hidden") == "true" and not node.find("p")
            return not is_decorative or self._has_control(node) or node.find("pre") is not None
        if self._has_control(node) or _is_formula(node):
            return True
        self.hidden_elements.append((node, node.tag))
        return False

    def _has_control(self, node: Node) -> bool:
        is_control_target = node.has("id") and node.get("id") in self._controlled_ids
        if is_control_target or node.get("role") == "tabpanel":
            return True
        if node.tag in ("span", "i", "a", "img", "svg") or not node.parent:
            return False
        header = self._get_panel_headers(node.parent).get(node)
        if header and header not in self._is_control_header:
            descendants = islice(header.iter_descendants(), _MAX_CONTROL_DESCENDANTS)
            self._is_control_header[header] = _is_control(header) or any(
                map(_is_control, descendants)
            )
        return header is not None and self._is_control_header[header]

    def _get_panel_headers(self, parent: Node) -> dict[Node, Node]:
        """Map each child to its previous sibling, or to the one before its series of panels."""
        if parent not in self._headers_by_parent:
            headers: dict[Node, Node] = {}
            children = parent.get_child_elements()
            for previous, child in pairwise(children):
                is_panel = (
                    previous in headers
                    and _are_similar(previous, child)
                    and not _is_control(previous)
                )
                headers[child] = headers[previous] if is_panel else previous
            self._headers_by_parent[parent] = headers
        return self._headers_by_parent[parent]

    @cached_property
    def _controlled_ids(self) -> set[str]:
        distinct_attrs = {node.raw_attrs for node in self.document.elements}
        controls = " ".join(
            [attrs for attrs in distinct_attrs if "-controls=" in attrs or "target=" in attrs]
        )
        return {name for value in _CONTROL_TARGET.findall(controls) for name in value.split()}


def insert_streamed_fragments(document: Document, html: str) -> None:
    """Move each hidden server-streamed fragment into its placeholder, as a script would."""
    if not any(node.has("id") for node in document.find_by_tags("template")):
        return
    nodes_by_id = {node.get("id"): node for node in document.elements if "id=" in node.raw_attrs}
    for pair in _PLACEHOLDER_SWAP_CALL.findall(html):
        referenced = (nodes_by_id[name] for name in pair if name in nodes_by_id)
        nodes = sorted(referenced, key=lambda node: node.tag == "template")
        if len(nodes) == 2 and nodes[1].tag == "template" and nodes[0].has("hidden"):
            fragment, placeholder = nodes
            ancestors = list(placeholder.iter_ancestors())
            if len(ancestors) < _MAX_PLACEHOLDER_DEPTH and not any(
                ancestor.has("hidden") for ancestor in ancestors
            ):
                placeholder.tag = "div"
                placeholder.children = fragment.children
                fragment.children = []
                for child in placeholder.get_child_elements():
                    child.parent = placeholder


def _are_similar(node: Node, other: Node) -> bool:
    return node.tag == other.tag and node.classes[:1] == other.classes[:1] != []


def _is_control(node: Node) -> bool:
    is_toggle = node.tag == "a" and node.get("href").startswith("javascript:")
    return node.tag in _CONTROL_TAGS or is_toggle or bool(_INTERACTIVE_ATTRS.search(node.raw_attrs))


def _is_formula(node: Node) -> bool:
    """Return True if `node` only wraps MathML, which pages hide when they show an image of it."""
    return [child.tag for child in node.get_child_elements()] == ["math"]


def _is_tab_bar(tab_bar: Node) -> bool:
    """Return True for a row of buttons that is followed by the same number of similar panels."""
    if (
        not tab_bar.parent
        or len(tab_bar.children) + len(tab_bar.parent.children) > _MAX_TAB_BAR_NODES
    ):
        return False
    tabs = tab_bar.get_child_elements()
    siblings = tab_bar.parent.get_child_elements()
    if len(tabs) < 2 or any(tab.tag != "button" for tab in tabs) or tab_bar not in siblings:
        return False
    following = siblings[siblings.index(tab_bar) + 1 :]
    return sum(_are_similar(following[0], panel) for panel in following) == len(tabs)


def is_button_text(button: Node) -> bool:
    """Return True if `button` is content: a question, a tab label or part of a sentence."""
    parent = button.parent
    if not parent or "aria-haspopup" in button.raw_attrs:
        return False
    if parent.tag in HEADINGS | {"dt"}:
        return parent.text() == button.text()
    if re.search(r"aria-expanded|aria-controls|accordion|role=.?tab", button.raw_attrs):
        return True
    if _is_tab_bar(parent):
        return True
    in_sentence = any(isinstance(child, str) and child.strip() for child in parent.children[:50])
    return in_sentence or button.text().endswith(("?", "？"))
