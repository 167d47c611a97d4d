"""Select a page's main content: find the main region, then remove the boilerplate inside it.

The region errs on the side of inclusion. Inside a text container, only structure identifies
boilerplate: mostly links, a control, or a duplicate. Outside one, class names count too. Thresholds
are in bytes of body text (`BlockStats.text_bytes`) or are ratios.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable

from .block_stats import (
    HAS_CODE,
    HAS_DATA_TABLE,
    HAS_FORM_FIELD,
    HAS_H1,
    HAS_HEADING,
    HAS_IMAGE,
    HAS_LINKED_HEADING,
    HAS_MAIN,
    HAS_POST,
    HAS_TERM,
    BlockStats,
)
from .class_hints import (
    BOILERPLATE_TOKENS,
    COMMENT_TOKENS,
    POST_BOILERPLATE_TOKENS,
    get_class_tokens,
    is_footnotes,
    is_landmark,
)
from .parser import HEADINGS, make_name_set

MIN_CONTENT_BYTES = 300
MIN_ARTICLE_BYTES = 1200
MAJORITY_RATIO = 0.5
DOMINANT_RATIO = 0.9
MIN_WRAPPER_RATIO = 0.6  # a block with this much of the text is a wrapper, whatever its class
MAX_PREVIEW_BYTES = 500  # of a summary of another page
PREVIEW_WEIGHT = 0.2
MIN_SERIES_LENGTH = 3
MAX_MENU_RATIO = 0.3  # a block that is mostly links, with less body text, is a menu
_MAX_DATA_CELL_LINKS = 10  # with more, a cell of a headerless table is a layout column
MAX_FORM_TEXT_BYTES = 400  # of the labels and help text of a form

_REFERENCE_FLAGS = HAS_CODE | HAS_DATA_TABLE | HAS_TERM
_FLOW_TAGS = make_name_set("p pre ul ol dl table blockquote")
_LINE_TAGS = HEADINGS | make_name_set("p li td th tr thead tbody dt dd summary figcaption caption")
# Tables are excluded because they may be page layout.
_TEXT_PART_TAGS = (_FLOW_TAGS | _LINE_TAGS) - make_name_set("table tbody tr td")
_ATOMIC_TAGS = HEADINGS | make_name_set("pre dt")
_SENTENCE_END = re.compile(r"\w\W{0,2}[.!?:](?:\s|$)|[。！？：]")
_SIGNATURE = re.compile(r"[A-Za-z_]\((?!\d)|->|::")
_MAX_LINKS_PER_SIGNATURE = 6
_CODE_PUNCTUATION = re.compile(r"[(=<{]")


def select_main_content(root: BlockStats, is_thread: bool) -> bool:
    """Remove everything but the main content. Return True if user comments were removed."""
    _remove_landmarks(root)
    if not is_thread:
        _discount_previews(root)
    boilerplate_tokens = _select_boilerplate_tokens(root) - COMMENT_TOKENS
    if is_thread:
        boilerplate_tokens |= POST_BOILERPLATE_TOKENS
    has_comments = not is_thread and _has_article_with_comments(root)
    _remove_by_class(
        root, boilerplate_tokens | COMMENT_TOKENS if has_comments else boilerplate_tokens
    )
    _narrow_to_main_block(root, is_thread)
    _BoilerplateRemover(root, boilerplate_tokens).remove_boilerplate(root, in_text=False)
    return has_comments


def _prune_blocks(
    block: BlockStats,
    should_remove: Callable[[BlockStats], bool],
    is_protected: Callable[[BlockStats], bool],
) -> None:
    """Remove descendants with body text that match `should_remove`, except in protected blocks."""
    retained = []
    for child in block.children:
        if child.text_bytes:
            if should_remove(child):
                block.add_totals(child, -1)
                child.node.remove()
                continue
            if child.children and not is_protected(child):
                block.add_totals(child, -1)
                _prune_blocks(child, should_remove, is_protected)
                block.add_totals(child)
        retained.append(child)
    block.children = retained


def is_text_container(block: BlockStats) -> bool:
    """Return True if `block` directly contains a sequence of paragraphs or sections."""
    if block.text_bytes <= MIN_CONTENT_BYTES and (
        len(block.children) < 2 or not block.flags & HAS_HEADING
    ):
        return False
    flow_bytes = block.direct_text_bytes
    for child in block.children:
        if child.text_bytes and _is_flow(child):
            flow_bytes += child.text_bytes
    is_mostly_text = block.link_bytes < block.total_bytes * MAJORITY_RATIO
    if flow_bytes > (MIN_CONTENT_BYTES if is_mostly_text else MIN_ARTICLE_BYTES):
        return True
    if not block.flags & HAS_HEADING or len(block.children) < 2:
        return False
    if block.node.tag != "body" and {"h1", "p"} <= {child.node.tag for child in block.children}:
        return True
    heading_count = sum(child.node.tag in HEADINGS for child in block.children)
    if heading_count > 1 and block.flags & HAS_H1 and block.node.tag in ("main", "article"):
        return True
    sections = [child for child in block.children if _is_section(child)]
    if heading_count + len(sections) < 2 or block.link_bytes >= block.total_bytes * MAX_MENU_RATIO:
        return False
    is_declared = sum(child.node.tag == "section" for child in sections) > 1
    return bool(block.flags & _REFERENCE_FLAGS) or is_declared


def _is_flow(block: BlockStats) -> bool:
    is_layout = block.node.tag == "table" and not block.flags & HAS_DATA_TABLE
    return block.node.tag in _FLOW_TAGS and not is_layout


def _is_section(block: BlockStats) -> bool:
    return bool(block.children) and block.children[0].node.tag in HEADINGS and block.text_bytes > 0


def _is_essential(block: BlockStats) -> bool:
    is_article = block.flags & HAS_H1 and block.text_bytes > MIN_CONTENT_BYTES
    return bool(
        block.flags & (HAS_MAIN | HAS_CODE | HAS_POST)
        or is_article
        or block.node.tag in ("html", "body")
    )


# Outside the text containers


def _remove_landmarks(root: BlockStats) -> None:
    # A larger landmark is the entire page, as when its end tag is missing.
    max_landmark_bytes = max(MIN_ARTICLE_BYTES, root.text_bytes * DOMINANT_RATIO)

    def should_remove(block: BlockStats) -> bool:
        return (
            is_landmark(block.node)
            and block.text_bytes < max_landmark_bytes
            and not _is_essential(block)
        )

    # An aside or footer inside such a container is part of the content.
    def is_inner_text_container(block: BlockStats) -> bool:
        tag = block.node.tag
        is_inner = tag == "main" or (tag not in ("html", "body") and not block.flags & HAS_MAIN)
        return is_inner and is_text_container(block)

    _prune_blocks(root, should_remove, is_inner_text_container)


def _select_boilerplate_tokens(root: BlockStats) -> frozenset[str]:
    """Return `BOILERPLATE_TOKENS` without those that would remove most of this page's text."""
    bytes_by_token: Counter[str] = Counter()
    pending = [(root, make_name_set(""))]
    for block, counted_tokens in pending:
        if block.text_bytes < root.text_bytes * MIN_WRAPPER_RATIO and (
            tokens := get_class_tokens(block.node) & BOILERPLATE_TOKENS
        ):
            for token in tokens - counted_tokens:
                bytes_by_token[token] += block.text_bytes
            counted_tokens |= tokens
        if block.children and not is_text_container(block):
            pending += [(child, counted_tokens) for child in block.children if child.text_bytes]
    max_bytes = max(MIN_ARTICLE_BYTES, root.text_bytes * MAJORITY_RATIO)
    return BOILERPLATE_TOKENS - {
        token for token, text_bytes in bytes_by_token.items() if text_bytes > max_bytes
    }


def _has_article_with_comments(root: BlockStats) -> bool:
    comment_bytes = _count_comment_bytes(root)
    return comment_bytes > 0 and root.text_bytes - comment_bytes > MIN_ARTICLE_BYTES


def _count_comment_bytes(block: BlockStats) -> int:
    if get_class_tokens(block.node) & COMMENT_TOKENS and not _is_essential(block):
        return block.text_bytes
    if is_text_container(block):
        return 0
    return sum(_count_comment_bytes(child) for child in block.children if child.text_bytes)


def _remove_by_class(root: BlockStats, tokens: frozenset[str]) -> None:
    min_wrapper_bytes = root.text_bytes * MIN_WRAPPER_RATIO

    def should_remove(block: BlockStats) -> bool:
        matched_tokens = get_class_tokens(block.node) & tokens
        if (
            not matched_tokens
            or is_footnotes(block.node)
            or block.node.tag in _LINE_TAGS
            or _is_essential(block)
        ):
            return False
        is_reference = (
            block.flags & (HAS_DATA_TABLE | HAS_TERM)
            and block.link_bytes < block.total_bytes * MAX_MENU_RATIO
        )
        return bool(matched_tokens & COMMENT_TOKENS) or (
            block.text_bytes < min_wrapper_bytes and not is_reference
        )

    _prune_blocks(root, should_remove, is_text_container)


def _discount_previews(block: BlockStats) -> None:
    """Reduce the weight of a series of previews of other pages (linked heading and summary)."""
    linked = [child for child in block.children if child.flags & HAS_LINKED_HEADING]
    is_series = sum(map(_is_preview, linked)) >= MIN_SERIES_LENGTH
    for child in linked:
        block.text_bytes -= child.text_bytes
        if is_series and _is_preview(child):
            child.text_bytes = int(child.text_bytes * PREVIEW_WEIGHT)
        else:
            _discount_previews(child)
        block.text_bytes += child.text_bytes


def _is_preview(block: BlockStats) -> bool:
    return (
        bool(block.flags & HAS_LINKED_HEADING)
        and block.text_bytes < MAX_PREVIEW_BYTES
        and not block.flags & HAS_CODE
    )


def _narrow_to_main_block(block: BlockStats, is_thread: bool) -> None:
    """Descend into the child with most of the body text, and remove its unrelated siblings."""
    if not block.children or is_text_container(block):
        return
    main_block = max(
        block.children, key=lambda child: (_is_declared_article(child), child.text_bytes)
    )
    has_sibling_posts = block.flags & ~main_block.flags & HAS_POST
    if has_sibling_posts or not _is_dominant_child(main_block, block, is_thread):
        return
    after_headline = False
    retained = []
    for child in block.children:
        is_introduction = not main_block.flags & HAS_H1 and (after_headline or child.flags & HAS_H1)
        after_headline = bool(is_introduction) and child is not main_block
        if (
            child is main_block
            or (is_introduction and main_block not in retained)
            or _is_continuation(child, main_block)
        ):
            retained.append(child)
        else:
            block.add_totals(child, -1)
            child.node.remove()
    block.children = retained
    if not block.direct_text_bytes:  # only labels and links are outside the child blocks
        nodes = {child.node for child in retained}
        block.node.children = [child for child in block.node.children if child in nodes]
    block.add_totals(main_block, -1)
    _narrow_to_main_block(main_block, is_thread)
    block.add_totals(main_block)


def _is_declared_article(block: BlockStats) -> bool:
    is_declared = block.flags & HAS_MAIN or block.node.tag == "article"
    return bool(is_declared and block.flags & HAS_H1) and block.text_bytes > MIN_CONTENT_BYTES


def _is_dominant_child(child: BlockStats, parent: BlockStats, is_thread: bool) -> bool:
    if not child.text_bytes or child.node.tag in _TEXT_PART_TAGS:
        return False
    if (
        child.text_bytes < MIN_CONTENT_BYTES
        and child.total_bytes < parent.total_bytes * MAJORITY_RATIO
    ):
        return False  # a note on a page of links
    siblings = (
        sibling
        for sibling in parent.children
        if sibling is not child and not sibling.flags & HAS_LINKED_HEADING
    )
    if (
        _is_declared_article(child)
        and sum(sibling.text_bytes for sibling in siblings) < child.text_bytes
    ):
        return True
    if (
        parent.text_bytes - child.text_bytes < MIN_CONTENT_BYTES * MAJORITY_RATIO
        and parent.link_bytes > child.total_bytes > MIN_CONTENT_BYTES
    ):
        return True  # the siblings are only links and labels
    is_article = not is_thread and (child.flags & HAS_H1 or child.node.tag == "article")
    is_declared = child.flags & HAS_MAIN or is_article
    min_ratio = MAJORITY_RATIO if is_declared else DOMINANT_RATIO
    return child.text_bytes >= parent.text_bytes * min_ratio


def _is_continuation(block: BlockStats, main_block: BlockStats) -> bool:
    """Return True if `block`, a sibling of `main_block`, continues its text."""
    if not main_block.flags & HAS_MAIN and (block.flags & HAS_DATA_TABLE or _has_signatures(block)):
        return True
    if not block.text_bytes:
        return bool(block.flags & HAS_POST)
    if block.flags & HAS_POST or any(
        is_footnotes(descendant.node)
        for descendant in block.collect_text_blocks()[:MIN_SERIES_LENGTH]
    ):
        return True
    if main_block.flags & HAS_MAIN or block.link_bytes > block.total_bytes * MAX_MENU_RATIO:
        return False
    is_same_series = (
        block.get_series_key() == main_block.get_series_key() != ("div",)
        and not block.flags & HAS_H1
    )
    is_part = block.node.tag in _FLOW_TAGS or (
        _is_section(block) and main_block.flags & _REFERENCE_FLAGS
    )
    return bool(is_same_series or block.flags & _REFERENCE_FLAGS or is_part)


# Inside the main region


class _BoilerplateRemover:
    def __init__(self, root: BlockStats, boilerplate_tokens: frozenset[str]) -> None:
        self.boilerplate_tokens = boilerplate_tokens
        self.is_directory = (
            root.link_bytes >= root.total_bytes * MAJORITY_RATIO
            and root.text_bytes < MIN_ARTICLE_BYTES
        )
        self.text_bytes = root.text_bytes
        self.large_blocks_by_size: dict[int, BlockStats] = {}

    def remove_boilerplate(self, block: BlockStats, in_text: bool) -> None:
        in_text = in_text or is_text_container(block)
        for child in block.children:
            if child.node.tag in _ATOMIC_TAGS or not (child.total_bytes or child.flags & HAS_IMAGE):
                continue
            if self.is_boilerplate(child, in_text) or self.is_duplicate(child):
                child.node.remove()
            elif child.children and not (
                child.node.tag == "table" and child.flags & HAS_DATA_TABLE
            ):
                self.remove_boilerplate(child, in_text)

    def is_duplicate(self, block: BlockStats) -> bool:
        """Return True if `block` repeats an earlier one, as in desktop and mobile variants."""
        if (
            block.text_bytes < max(MIN_CONTENT_BYTES, self.text_bytes * MAX_MENU_RATIO)
            or len(block.children) < MIN_SERIES_LENGTH
        ):
            return False
        original = self.large_blocks_by_size.setdefault(block.total_bytes, block)
        return not block.node.is_inside(original.node) and original.node.text() == block.node.text()

    def is_boilerplate(self, block: BlockStats, in_text: bool) -> bool:
        tag = block.node.tag
        is_layout_cell = tag == "td" and block.link_count > _MAX_DATA_CELL_LINKS and not in_text
        if (
            (tag in _LINE_TAGS and not is_layout_cell)
            or block.flags & (HAS_CODE | HAS_MAIN | HAS_H1 | HAS_POST)
            or block.text_bytes > self.text_bytes * MAJORITY_RATIO
        ):
            return False
        if (
            block.flags & HAS_FORM_FIELD
            and block.text_bytes < MAX_FORM_TEXT_BYTES
            and not block.flags & (HAS_DATA_TABLE | HAS_TERM)
        ):
            return True
        if (
            block.link_bytes > block.total_bytes * MAJORITY_RATIO
            and block.text_bytes < block.total_bytes * MAX_MENU_RATIO
        ):
            is_directory_entry = (
                self.is_directory and not get_class_tokens(block.node) & self.boilerplate_tokens
            )
            return not is_directory_entry and _is_menu(block, in_text)
        if block.flags & (_REFERENCE_FLAGS | HAS_HEADING):
            other_bytes = self.text_bytes - block.text_bytes
            return other_bytes > MIN_ARTICLE_BYTES and _is_preview_series(block)
        has_boilerplate_hint = (
            is_landmark(block.node) or get_class_tokens(block.node) & self.boilerplate_tokens
        )
        return (
            bool(has_boilerplate_hint)
            and block.text_bytes < MIN_CONTENT_BYTES
            and not _has_sentence(block)
        )


def _is_menu(block: BlockStats, in_text: bool) -> bool:
    """Return True if `block`, which is mostly links, is navigation.

    Lists, tables and signatures in the content can be mostly links too.
    """
    is_table_of_contents = (
        block.fragment_link_count >= MIN_SERIES_LENGTH
        and block.fragment_link_count * 2 > block.link_count
        and not block.flags & HAS_DATA_TABLE
    )
    if is_table_of_contents or is_landmark(block.node):
        return True
    if _is_bare_url(block) or (in_text and _is_member_list(block)):
        return False
    if block.flags & (HAS_DATA_TABLE | HAS_TERM):
        return False
    if not in_text:
        return not _has_signatures(block)
    if block.node.tag in _FLOW_TAGS or block.link_count < 2:
        return bool(get_class_tokens(block.node) & BOILERPLATE_TOKENS)
    is_authored = (
        any(child.node.tag in _FLOW_TAGS for child in block.children) or block.flags & HAS_HEADING
    )
    if is_authored and not block.flags & (HAS_IMAGE | HAS_LINKED_HEADING):
        return bool(get_class_tokens(block.node) & BOILERPLATE_TOKENS)
    return not _CODE_PUNCTUATION.search(block.node.text())


def _is_bare_url(block: BlockStats) -> bool:
    """Return True if `block` is one link whose text is a URL. Menu links have labels."""
    return block.link_count == 1 and block.node.text().startswith(("http://", "https://"))


def _is_member_list(block: BlockStats) -> bool:
    """Return True if the linked headings are single identifiers, unlike titles of other pages."""
    if block.flags & (HAS_LINKED_HEADING | HAS_IMAGE) != HAS_LINKED_HEADING:
        return False
    text = block.node.text()
    return (
        text.isascii()
        and text.count(" ") <= block.link_count
        and not get_class_tokens(block.node) & BOILERPLATE_TOKENS
    )


def _has_signatures(block: BlockStats) -> bool:
    """Return True if the links are names in declarations, as in `fn len(&self) -> usize`."""
    if not 0 < block.link_bytes < block.total_bytes * DOMINANT_RATIO or is_landmark(block.node):
        return False
    return len(_SIGNATURE.findall(block.node.text())) * _MAX_LINKS_PER_SIGNATURE >= block.link_count


def _is_preview_series(block: BlockStats) -> bool:
    cards = [child for child in block.children if _is_preview(child) and child.flags & HAS_IMAGE]
    return len(cards) >= MIN_SERIES_LENGTH and len(cards) >= len(block.children) * MAJORITY_RATIO


def _has_sentence(block: BlockStats) -> bool:
    return block.text_bytes > 0 and bool(_SENTENCE_END.search(block.node.text()))
