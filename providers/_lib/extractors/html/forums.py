"""Detect a forum thread, and give each post a heading: author, date, votes and accepted status."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import lru_cache

from ...util.dates import iso_date
from .block_stats import HAS_H1, HAS_HEADING, HAS_LINKED_HEADING, HAS_POST, BlockStats
from .class_hints import get_class_tokens
from .main_content import MAJORITY_RATIO, MIN_ARTICLE_BYTES, MIN_SERIES_LENGTH
from .parser import HEADINGS, REMOVED, Node, make_name_set

MAX_NAME_CHARS = 40
MAX_BYLINE_CHARS = 200
_POST_HEADING_LEVEL = 2
_MAX_BYLINE_ELEMENTS = 150
_MAX_ATTRS_LENGTH = 500
QUOTE_PREFIX_LENGTH = 40  # enough to identify the quoted post

_THREAD_URL = re.compile(
    r"forum|\bbbs|[/.](?:community|discuss\w{0,4}|questions?|(?:show|view)?(?:threads?|topic)"
    r"|comments|issues|pull|t)[/.-]",
    re.IGNORECASE,
)
_THREAD_SCHEMAS = ("DiscussionForumPosting", "QAPage", "schema.org/Answer")
_POST_TOKENS = make_name_set("post comment answer question message reply")
_POST_TOKEN_HINT = re.compile("|".join(_POST_TOKENS))
_POST_SCHEMA = re.compile(r"schema\.org/(?:Answer|Comment|Question)")
_TEXT_ITEMPROP = re.compile(r"""itemprop=["']?text""")
_NUMBERED_ID = re.compile(r"""\sid=["']?[\w-]*\d""")
_PROFILE_URL = re.compile(
    r"/(?:users?|u|members?|profile|people)[/?.]|member\.php|viewprofile|uid[=-]"
)
_METADATA_HINTS = make_name_set(
    "uthor user User creator poster nick member profile people /u/ uid date Date time Time "
    "vote Vote score Score likes Likes"
)
_AGE = re.compile(r"age\b(?<=\bage)")
_AUTHOR_TOKENS = make_name_set("author username user creator poster nickname")
_VOTE_TOKENS = make_name_set("vote votes score likes")
_ACCEPTED_TOKENS = make_name_set("accepted solution")
_DATE_TOKENS = make_name_set("date time timestamp age postdate")
_OTHER_DATES = re.compile(r"(?i)edit|modified|join|regist|activ")
_BODY_TOKENS = make_name_set("body content text copy")
_VERBATIM_TAGS = make_name_set("blockquote pre code")
_BODY_TAGS = _VERBATIM_TAGS | make_name_set("p table")
_BYLINE_LABELS = make_name_set("by asked answered posted")
_VOTE_COUNT = re.compile(r"([-−]?\d[\d,.]{0,8}k?)(?: \w+)?")
_SENTENCE_END = re.compile(r"[^\W\d]{2}[.!?](?:\s|$)|[。！？]")


class ForumThread:
    """The posts of a page. Their blocks get the `HAS_POST` flag, so that none is filtered out."""

    def __init__(self, root: BlockStats, url: str, schemas: str) -> None:
        has_schema = any(map(schemas.__contains__, _THREAD_SCHEMAS))
        is_declared = has_schema or bool(_THREAD_URL.search(url))
        is_candidate = _may_be_post if is_declared else _has_post_class
        self._series_counts = Counter(
            block.get_series_key() for block in root.collect_text_blocks() if is_candidate(block)
        )
        has_series = (
            is_declared or max(self._series_counts.values(), default=0) >= MIN_SERIES_LENGTH
        )
        top_level_posts = list(self._find_posts(root, None)) if has_series else []
        self.is_thread = is_declared or _is_mostly_posts(top_level_posts, root)
        self._posts: list[_Post] = []
        if self.is_thread:
            for block in top_level_posts:
                self._add_post(block, is_reply=False)
            _flag_posts(root, {post.node for post in self._posts})

    def _find_posts(
        self, block: BlockStats, parent_post: BlockStats | None
    ) -> Iterator[BlockStats]:
        for child in block.children:
            is_reply = parent_post and child.node.tag == "li"
            if (child.children or is_reply) and self._is_post(child, parent_post):
                yield child
            elif child.text_bytes:
                yield from self._find_posts(child, parent_post)

    def _is_post(self, block: BlockStats, parent_post: BlockStats | None) -> bool:
        if not _may_be_post(block):
            return False
        if _POST_SCHEMA.search(block.node.raw_attrs):
            return True
        tokens = get_class_tokens(block.node)
        is_numbered = _NUMBERED_ID.search(block.node.raw_attrs)
        if parent_post:  # a reply, and not just a part of the post
            is_comment = "comment" in tokens and "comment" not in get_class_tokens(parent_post.node)
            is_same_series = block.get_series_key() == parent_post.get_series_key()
            return is_same_series or bool(is_numbered and is_comment)
        self_count = 1 if block.text_bytes else 0  # only blocks with body text were counted
        is_repeated = self._series_counts[block.get_series_key()] > self_count
        is_likely = is_repeated or (is_numbered and tokens & _POST_TOKENS)
        return bool(is_likely) and not _is_post_list(block)

    def _add_post(self, block: BlockStats, is_reply: bool) -> None:
        replies = list(self._find_posts(block, block))
        post = _Post(block, is_reply, {reply.node for reply in replies})
        if post.metadata.get("author"):
            self._posts.append(post)
        for reply in replies:
            raw_attrs = reply.node.raw_attrs
            self._add_post(
                reply, is_reply="Comment" in raw_attrs or not _POST_SCHEMA.search(raw_attrs)
            )

    def write_headings(self, root: BlockStats) -> None:
        """Insert the post headings. Call this after `select_main_content`."""
        if self.is_thread:
            _shorten_quotes(root, set(), is_quoted=False)
            _remove_repeated_labels(root)
        for post in self._posts:
            if post.has_headings:  # the first post may contain the page's headline
                post.demote_headings(root.node.find("h1") if post is self._posts[0] else None)
            post.write_heading()


def _has_post_class(block: BlockStats) -> bool:
    # A substring search is faster than tokenizing.
    has_hint = block.children and _POST_TOKEN_HINT.search(block.node.raw_attrs.lower())
    return bool(has_hint) and not get_class_tokens(block.node).isdisjoint(_POST_TOKENS)


def _may_be_post(block: BlockStats) -> bool:
    node = block.node
    if not (block.children or node.tag == "li") or not (node.raw_attrs or node.tag == "article"):
        return False
    has_post_hint = node.tag == "article" or get_class_tokens(node) & _POST_TOKENS
    return bool(
        has_post_hint or _NUMBERED_ID.search(node.raw_attrs) or _POST_SCHEMA.search(node.raw_attrs)
    )


def _is_post_list(block: BlockStats) -> bool:
    """Return True if `block` only wraps a series of posts with a different series key."""
    for descendant in block.collect_text_blocks():
        numbered = [
            child
            for child in descendant.children
            if _NUMBERED_ID.search(child.node.raw_attrs) and _may_be_post(child)
        ]
        series = [
            child
            for child in numbered
            if child.get_series_key() == numbered[0].get_series_key() != block.get_series_key()
        ]
        if (
            len(series) > 1
            and sum(child.text_bytes for child in series) > block.text_bytes * MAJORITY_RATIO
        ):
            return True
    return False


def _is_mostly_posts(posts: Collection[BlockStats], root: BlockStats) -> bool:
    """Return True if `posts` dominate the page, unlike article comments or previews of pages."""
    classed_posts = [block for block in posts if get_class_tokens(block.node) & _POST_TOKENS]
    local_posts = [
        block for block in classed_posts if not block.flags & (HAS_H1 | HAS_LINKED_HEADING)
    ]
    text_bytes = sum(block.text_bytes for block in local_posts)
    max_other_bytes = min(text_bytes, 2 * MIN_ARTICLE_BYTES)
    return len(local_posts) >= MIN_SERIES_LENGTH and root.text_bytes - text_bytes < max_other_bytes


def _flag_posts(block: BlockStats, posts: Collection[Node]) -> bool:
    child_results = [_flag_posts(child, posts) for child in block.children if child.children]
    if block.node in posts or any(child_results):
        block.flags |= HAS_POST
    return bool(block.flags & HAS_POST)


class _Post:
    def __init__(self, block: BlockStats, is_reply: bool, replies: Collection[Node]) -> None:
        self.node = block.node
        self.is_reply = is_reply
        self.has_headings = bool(block.flags & HAS_HEADING)
        self.metadata: dict[str, str] = {}
        # For each field: its element, and whether schema markup declared it.
        self._origins: dict[str, tuple[Node, bool]] = {}
        self._collect_metadata(self.node, replies)
        if self.metadata.get("author"):
            for origin, _ in self._origins.values():
                if origin.is_visible():
                    self._find_byline(origin).remove()

    def _collect_metadata(self, node: Node, replies: Collection[Node]) -> None:
        for child in node.children:
            if isinstance(child, str) or child.tag in _VERBATIM_TAGS or child in replies:
                continue
            has_metadata = child.tag == "time" or _may_be_metadata(
                child.raw_attrs[:_MAX_ATTRS_LENGTH]
            )
            if (
                child.tag != REMOVED
                and (has_metadata or child.tag != "p")
                and child.children
                and not ("itemprop" in child.raw_attrs and _TEXT_ITEMPROP.search(child.raw_attrs))
            ):
                self._collect_metadata(child, replies)  # the innermost match takes precedence
            if has_metadata:
                self._read_metadata(child)

    def _read_metadata(self, node: Node) -> None:
        tokens = get_class_tokens(node)
        itemprop = node.get("itemprop")
        if itemprop == "author" or node.get("rel") == "author":
            self._record_field("author", _find_author_name(node), node, is_declared=True)
        elif node.tag == "time" or tokens & _DATE_TOKENS or itemprop.startswith("date"):
            if not _OTHER_DATES.search(f"{itemprop} {node.get('class')}"):
                self._record_field(
                    "date", _find_date(node), node, itemprop in ("dateCreated", "datePublished")
                )
        elif tokens & _VOTE_TOKENS or itemprop in ("upvoteCount", "userInteractionCount"):
            count = _VOTE_COUNT.fullmatch(node.get("content") or node.text())
            self._record_field("votes", count[1] if count else "", node, itemprop == "upvoteCount")
        elif tokens & _AUTHOR_TOKENS or _PROFILE_URL.search(node.get("href")):
            self._record_field("author", _find_author_name(node), node, is_declared=False)

    def _record_field(self, field: str, value: str, node: Node, is_declared: bool) -> None:
        is_better = field not in self.metadata or (is_declared and not self._origins[field][1])
        if value and is_better:
            self.metadata[field] = value
            self._origins[field] = (node, is_declared)

    def _find_byline(self, node: Node) -> Node:
        """Return the outermost element around `node` that contains none of the post's body."""
        while node.parent and node.parent is not self.node and _is_byline(node.parent):
            node = node.parent
        return node

    def demote_headings(self, headline: Node | None) -> None:
        """Demote the headings in the post, except `headline`, below the post's own heading."""
        descendants = (node for node in self.node.iter_descendants() if node is not headline)
        levels = {node: int(node.tag[1]) for node in descendants if node.tag in HEADINGS}
        level_shift = max(0, _POST_HEADING_LEVEL + 1 - min(levels.values(), default=0))
        for node, level in levels.items():
            node.tag = f"h{min(level + level_shift, len(HEADINGS))}"

    def write_heading(self) -> None:
        labels = [self.metadata["author"]]
        if date := self.metadata.get("date"):
            labels.append(date)
        votes = self.metadata.get("votes", "0")
        if votes != "0":
            labels.append("1 vote" if votes == "1" else f"{votes} votes")
        if (
            "acceptedAnswer" in self.node.raw_attrs
            or get_class_tokens(self.node) & _ACCEPTED_TOKENS
        ):
            labels.append("accepted")
        text = " · ".join(labels)
        heading = Node("p" if self.is_reply else f"h{_POST_HEADING_LEVEL}")
        heading.children = [f"{text}:" if self.is_reply else text]
        self.node.children.insert(0, heading)


@lru_cache(maxsize=512)  # posts share the same markup
def _may_be_metadata(raw_attrs: str) -> bool:
    for hint in _METADATA_HINTS:
        if hint in raw_attrs:
            return True
    return "age" in raw_attrs and bool(_AGE.search(raw_attrs))


def _is_byline(node: Node) -> bool:
    for count, descendant in enumerate(node.iter_descendants(), 1):
        if count == _MAX_BYLINE_ELEMENTS or _may_be_body(descendant):
            return False
    text = node.text()
    return len(text) <= MAX_BYLINE_CHARS and not _SENTENCE_END.search(text)


def _may_be_body(node: Node) -> bool:
    if node.tag == "h1" or node.tag in _VERBATIM_TAGS:
        return True
    has_metadata = _may_be_metadata(node.raw_attrs[:_MAX_ATTRS_LENGTH])
    return not has_metadata and (node.tag == "p" or bool(get_class_tokens(node) & _BODY_TOKENS))


def _find_author_name(node: Node) -> str:
    for child in node.children:
        if isinstance(child, str):
            name = "" if child.strip().lower() in _BYLINE_LABELS else child.strip()
        else:
            name = "" if child.tag == REMOVED else _find_author_name(child)
        if len(name) > 1:  # one letter is an avatar
            return name if len(name) <= MAX_NAME_CHARS else ""
    return ""


def _find_date(node: Node) -> str:
    declared_dates = (node.get(name) for name in ("datetime", "content", "title"))
    return next(filter(None, map(iso_date, (*declared_dates, node.text()[:MAX_BYLINE_CHARS]))), "")


def _remove_repeated_labels(root: BlockStats) -> None:
    """Remove short texts that recur across posts: these are controls or signatures."""
    nodes_by_text: dict[str, list[Node]] = {}
    pending = [root]
    for block in pending:
        if block.node.tag in _BODY_TAGS or block.node.tag == REMOVED:
            continue
        pending += block.children
        is_label = 0 < block.total_bytes < MAX_BYLINE_CHARS and not block.children
        if is_label and not get_class_tokens(block.node) & _BODY_TOKENS:
            nodes_by_text.setdefault(block.node.text(), []).append(block.node)
    for nodes in nodes_by_text.values():
        if len(nodes) >= MIN_SERIES_LENGTH:
            for node in nodes:
                node.remove()


def _shorten_quotes(block: BlockStats, seen_texts: set[str], is_quoted: bool) -> None:
    """Truncate each quotation of an earlier post to `QUOTE_PREFIX_LENGTH` characters."""
    if block.node.tag in ("pre", REMOVED) or not block.text_bytes:
        return
    is_quoted = is_quoted or block.node.tag == "blockquote"
    for child in block.children:
        _shorten_quotes(child, seen_texts, is_quoted)
    if not block.children:
        text = block.node.text()
        if is_quoted and text in seen_texts and len(text) > QUOTE_PREFIX_LENGTH:
            block.node.children = [text[:QUOTE_PREFIX_LENGTH].rsplit(" ", 1)[0] + "…"]
        seen_texts.add(text)
