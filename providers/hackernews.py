"""Hacker News threads, through the API that Algolia runs for the site."""

from __future__ import annotations

import re
from collections.abc import Iterator

from . import _kit as kit
from ._kit import Json, Page, Post, Request, Steps

_SITE_URL = "https://news.ycombinator.com/"
_ITEM_PATH = r"^/item\?(?:.*&)?id=([0-9]{1,12})(?:&|$)"
_MAX_POSTS = 1000


class HackerNewsProvider(kit.Provider):
    base_url = "https://hn.algolia.com"
    takes_key = False
    keyless = ("fetch",)
    sample = f"{_SITE_URL}item?id=1"
    conditions = "10,000 requests per hour"
    gap = 0.36  # 10,000 requests per hour

    def reads(self, url: str) -> bool:
        parsed_url = kit.parse_url(url)
        return parsed_url.host == "news.ycombinator.com" and bool(
            re.match(_ITEM_PATH, parsed_url.target)
        )

    def misses(self, url: str, markdown: str) -> str:
        # If the HTML extractor detects no thread, each post still links to its author.
        post_count = max(kit.count_posts(markdown), markdown.count(f"{_SITE_URL}user?id="))
        return "comments may be missing" if post_count < 2 else ""

    def fetch(self, url: str) -> Steps[Page]:
        item_id = re.findall(_ITEM_PATH, kit.parse_url(url).target)[0]
        response = yield Request(f"{self.base}/api/v1/items/{item_id}")
        item = kit.check(response, {403: kit.Blocked, 404: kit.PageFailed})
        kit.rows(item, "children")  # raises Unreadable if the schema has changed
        all_posts = list(_walk_thread(item))
        if not all_posts:
            raise kit.PageFailed("the post was deleted")
        posts = [_parse_post(row, parent_author) for row, parent_author in all_posts[:_MAX_POSTS]]
        omission = ""
        if len(all_posts) > len(posts):
            omission = f"the first {len(posts)} of its {len(all_posts)} posts were read"
        title = kit.text(item, "title")
        return kit.thread(title, kit.text(item, "url"), posts, omission)


def _walk_thread(item: Json) -> Iterator[tuple[Json, str]]:
    """Yield each post depth-first, with the author of its parent comment."""
    stack = [(item, "")]
    while stack:
        row, parent_author = stack.pop()
        if kit.text(row, "text", "title"):  # a deleted post has neither, but may have replies
            yield row, parent_author
        author = "" if row is item else kit.text(row, "author") or "a deleted post"
        stack += [(child, author) for child in reversed(kit.listed(row, "children"))]


def _parse_post(row: Json, parent_author: str) -> Post:
    return Post(
        author=kit.text(row, "author"),
        date=kit.iso_date(kit.text(row, "created_at")),
        markdown=kit.markdown_of(kit.text(row, "text"), _SITE_URL),
        votes=kit.whole(row, "points"),
        remark=f"reply to {parent_author}" if parent_author else "",
        anchor=str(row.get("id", "")),
    )
