"""Formats a discussion from a site's API in the same way as the HTML extractor."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from .._lib.models.provider_types import Page
from .._lib.util.names import counted
from .topics import facts_line

_POST_HEADING = r"(?m)^## .{1,80} · (?:\d{4}-\d\d|\S{1,12} votes?\b|accepted)"


class Post(NamedTuple):
    """One post of a discussion."""

    author: str
    """The author's name; shown as "unknown" if empty."""
    date: str
    """The date, as YYYY-MM-DD."""
    markdown: str
    """The body."""
    votes: int = 0
    """The vote count; omitted from the heading if 0."""
    remark: str = ""
    """A label for the heading, such as "accepted"."""
    anchor: str = ""
    """The URL fragment that identifies the post on the site, without `#`."""


def thread(title: str, intro: str, posts: Sequence[Post], lacks: str = "") -> Page:
    """Return a page with `title`, `intro` and a heading per post, dated by the first post.

    `lacks` becomes `Page.lacks`.
    """
    heading = f"# {_collapse_whitespace(title)}" if title else ""
    blocks = [block for block in (heading, intro) if block]
    line_number = sum(block.count("\n") + 2 for block in blocks)
    anchors = {}
    for post in posts:
        if post.anchor:
            anchors[post.anchor] = line_number
        blocks.append(f"{_format_heading(post)}\n\n{post.markdown}".rstrip())
        line_number += blocks[-1].count("\n") + 2
    published = posts[0].date if posts else ""
    return Page(title, "\n\n".join(blocks), lacks=lacks, published=published, anchors=anchors)


def count_posts(markdown: str) -> int:
    """Return the number of post headings in a page from the HTML extractor."""
    return len(re.findall(_POST_HEADING, markdown))


def _format_heading(post: Post) -> str:
    votes = counted(post.votes, "vote") if post.votes else ""
    return "## " + _collapse_whitespace(
        facts_line(post.author or "unknown", post.date, votes, post.remark)
    )


def _collapse_whitespace(text: str) -> str:
    return " ".join(text.split())
