"""Measure the body text and the link text in each visible block of a page."""

from __future__ import annotations

import re

from . import code_blocks, icons, math
from .parser import CELLS, HEADINGS, REMOVED, Node, make_name_set
from .visibility import Visibility, is_button_text, may_hide

LABEL_BYTES = 15  # subtracted from each block's body text, so that labels and buttons score 0

# Bit flags for what a block contains at any depth.
HAS_CODE = 1 << 0
HAS_MAIN = 1 << 1
HAS_H1 = 1 << 2
HAS_HEADING = 1 << 3
HAS_LINKED_HEADING = 1 << 4
HAS_DATA_TABLE = 1 << 5
HAS_TERM = 1 << 6
HAS_FORM_FIELD = 1 << 7
HAS_IMAGE = 1 << 8
HAS_POST = 1 << 9
_FLAGS_BY_TAG = {
    **dict.fromkeys(HEADINGS, HAS_HEADING),
    "h1": HAS_HEADING | HAS_H1,
    "pre": HAS_CODE,
    "main": HAS_MAIN,
    "th": HAS_DATA_TABLE,
    "dt": HAS_TERM,
}
_NON_TEXT_TAGS = make_name_set(
    "style iframe noembed noframes title svg video audio canvas object datalist rt rp template head"
)
_FORM_FIELDS = make_name_set("input textarea select")
_INLINE_TAGS = make_name_set(
    "a b i u s em strong span font code kbd tt samp sub sup small big mark abbr time cite q ins "
    "del var label nobr wbr br picture source formula"
)
_SPECIAL_TAGS = _FORM_FIELDS | make_name_set("script button img math noscript")
_TAG_BY_ROLE = {
    "main": "main",
    "table": "table",
    "rowgroup": "tbody",
    "row": "tr",
    "cell": "td",
    "columnheader": "th",
    "rowheader": "th",
}
_ROLE = re.compile(r"""\srole=["']?(\w+)""")
_HREF = re.compile(r"""href=["']?(#?)""", re.IGNORECASE)


class BlockStats:
    """The statistics of a block element and its descendants.

    Sizes are in UTF-8 bytes, which weight Chinese and English about equally. `text_bytes` is the
    body text: `total_bytes` minus `link_bytes`, minus `LABEL_BYTES` for each block.
    """

    __slots__ = (
        "children",
        "direct_text_bytes",
        "flags",
        "fragment_link_count",
        "link_bytes",
        "link_count",
        "node",
        "text_bytes",
        "total_bytes",
    )

    def __init__(self, node: Node) -> None:
        self.node = node
        self.children: list[BlockStats] = []
        self.total_bytes = self.link_bytes = self.text_bytes = 0
        self.flags = 0
        self.link_count = 0
        self.fragment_link_count = 0  # links to a fragment of the same page
        self.direct_text_bytes = 0  # body text outside the child blocks

    def get_series_key(self) -> tuple[str, ...]:
        """Return the tag and first class, which the items of a series (such as posts) share."""
        return (self.node.tag, *self.node.classes[:1])

    def add_totals(self, child: BlockStats, sign: int = 1) -> None:
        """Add the totals of `child` to this block, or subtract them if `sign` is -1."""
        self.total_bytes += sign * child.total_bytes
        self.link_bytes += sign * child.link_bytes
        self.text_bytes += sign * child.text_bytes
        self.link_count += sign * child.link_count
        self.fragment_link_count += sign * child.fragment_link_count

    def collect_text_blocks(self) -> list[BlockStats]:
        """Return this block and its descendants that have body text, breadth first."""
        blocks = [self]
        for block in blocks:
            if block.children:
                blocks += [child for child in block.children if child.text_bytes]
        return blocks


class BlockAnalyzer:
    """Builds the `BlockStats` tree, removes invisible elements and converts ARIA roles to tags."""

    def __init__(self, visibility: Visibility) -> None:
        self.visibility = visibility
        # Attribute strings recur throughout a page, so negative results are cached.
        self.visible_attrs = {""}
        self.roleless_attrs = {""}

    def measure(self, node: Node, in_link: bool = False) -> BlockStats:
        block = BlockStats(node)
        if node.tag == "pre":
            block.total_bytes = block.text_bytes = self.measure_code(node)
        else:
            self.measure_children(block, node, in_link)
            is_cell = node.tag in CELLS
            if is_cell and not block.total_bytes and not block.children:
                block.total_bytes = icons.replace_icon_with_label(node)
            text_bytes = block.total_bytes - block.link_bytes - (0 if is_cell else LABEL_BYTES)
            if text_bytes > 0:
                block.direct_text_bytes = block.text_bytes = text_bytes
        return _aggregate_children(block) if block.children or node.tag in _FLAGS_BY_TAG else block

    def measure_code(self, node: Node) -> int:
        size = 0
        for child in node.children:
            if isinstance(child, str):
                size += len(child)
            elif child.tag in ("button", "script", "style") or not self.is_visible(child):
                child.remove()
            else:
                size += self.measure_code(child)
        return size

    def is_visible(self, node: Node) -> bool:
        if may_hide(node.raw_attrs):
            is_decorative = not node.children and node.tag in ("div", "span", "i")
            if is_decorative and "data-" not in node.raw_attrs:
                return True
            return self.visibility.is_visible(node)
        self.visible_attrs.add(node.raw_attrs)
        return True

    def measure_children(  # noqa: C901 (inlined because it runs for every node)
        self, block: BlockStats, node: Node, in_link: bool
    ) -> None:
        for child in node.children:
            if isinstance(child, str):
                if text := child.strip():
                    size = len(text) if text.isascii() else len(text.encode("utf-8", "replace"))
                    block.total_bytes += size
                    if in_link:
                        block.link_bytes += size
                continue
            tag, raw_attrs = child.tag, child.raw_attrs
            if tag in _NON_TEXT_TAGS or not (
                raw_attrs in self.visible_attrs or self.is_visible(child)
            ):
                child.remove()
            elif tag in _INLINE_TAGS:
                self.measure_inline(block, child, in_link)
            elif tag in _SPECIAL_TAGS:
                self.measure_special(block, child, in_link)
            elif child.children and tag != REMOVED:
                if raw_attrs not in self.roleless_attrs:
                    self.apply_role(child)
                block.children.append(self.measure(child, in_link))
            elif "data-" in raw_attrs:
                block.total_bytes += math.convert_tex_attribute(child)

    def apply_role(self, node: Node) -> None:
        if "role=" in node.raw_attrs or code_blocks.may_be_code(node.raw_attrs):
            _set_tag_from_role(node)
        else:
            self.roleless_attrs.add(node.raw_attrs)

    def measure_inline(self, block: BlockStats, node: Node, in_link: bool) -> None:
        if node.tag == "a" and (href := _HREF.search(node.raw_attrs)):
            in_link = True
            block.link_count += 1
            if href[1]:
                block.fragment_link_count += 1
        elif "edit" in node.raw_attrs and icons.is_edit_link(node):
            node.remove()
            return
        if not node.children:
            if "data-" in node.raw_attrs:
                block.total_bytes += math.convert_tex_attribute(node)
            return
        first_index = len(block.children)
        self.measure_children(block, node, in_link)
        if len(block.children) > first_index:  # an inline element that contains blocks
            wrapper = BlockStats(node)
            wrapper.children = block.children[first_index:]
            block.children[first_index:] = [_aggregate_children(wrapper)]

    def measure_special(self, block: BlockStats, node: Node, in_link: bool) -> None:
        tag = node.tag
        if tag == "img":
            if "data-" in node.raw_attrs and (size := math.convert_tex_attribute(node)):
                block.total_bytes += size
            else:
                block.flags |= HAS_IMAGE
        elif tag == "math" or (tag == "script" and "math/tex" in node.raw_attrs):
            block.total_bytes += math.convert_element(node)
        elif tag == "button" and is_button_text(node):
            self.measure_inline(block, node, in_link)
        elif (
            tag == "noscript"
            and node.find("p")
            and len(node.text()) > icons.MAX_NOSCRIPT_NOTICE_LENGTH
        ):
            block.children.append(self.measure(node, in_link))  # the no-JavaScript version
        elif tag == "input" and node.get("type").lower() in ("checkbox", "radio", "hidden"):
            icons.convert_checkbox(node)
        elif tag == "textarea" and node.has("readonly") and node.text():
            node.tag = "pre"
            block.children.append(self.measure(node))
        else:
            if tag in _FORM_FIELDS:
                block.flags |= HAS_FORM_FIELD
            node.remove()


def _set_tag_from_role(node: Node) -> None:
    if node.tag == "div" and code_blocks.is_code_div(node):
        node.tag = "pre"
    elif "role=" in node.raw_attrs and (role := _ROLE.search(node.raw_attrs)):
        if role[1] == "heading":
            level = node.get("aria-level")
            node.tag = f"h{level}" if f"h{level}" in HEADINGS else "h2"
        elif node.tag in ("div", "section"):
            node.tag = _TAG_BY_ROLE.get(role[1], node.tag)


def _aggregate_children(block: BlockStats) -> BlockStats:
    """Add the flags of the block's tag and the totals of its children to `block`, and return it."""
    tag = block.node.tag
    if tag in _FLAGS_BY_TAG:
        block.flags |= _FLAGS_BY_TAG[tag]
        if tag in HEADINGS and block.link_bytes and block.link_count > block.fragment_link_count:
            block.flags |= HAS_LINKED_HEADING
        elif tag in HEADINGS:  # a permalink is not navigation
            block.link_bytes = block.link_count = block.fragment_link_count = 0
    for child in block.children:
        block.total_bytes += child.total_bytes
        block.text_bytes += child.text_bytes
        block.flags |= child.flags
        if child.link_bytes or child.link_count:
            block.link_bytes += child.link_bytes
            block.link_count += child.link_count
            block.fragment_link_count += child.fragment_link_count
    return block
