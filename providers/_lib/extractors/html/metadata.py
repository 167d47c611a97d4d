"""Extract a page's title, publication date, pagination links and client-side redirect target."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import chain

from ...util.dates import iso_date
from ..links import resolve_url
from .parser import Node, collapse_whitespace

MAX_TITLE_CHARS = 300
MAX_REFRESH_SECONDS = 10  # a later refresh is a reload or a session timeout, not a redirect
# Elements that may declare a schema type.
SCHEMA_TAGS = ("script", "html", "body", "main", "article", "section", "div", "li")
METADATA_TAGS = ("title", "meta", "base", "h1", "time")  # the elements that these functions need

_REFRESH = re.compile(
    r"""\s*(\d{1,9})(?:\.\d*)?[\s;,]+(?:url\s*=\s*)?["']?([^"']*)""", re.IGNORECASE
)
_SCRIPT_REDIRECT = re.compile(
    r"""location(?:\.href)?(?:\s*=\s*|\.(?:replace|assign)\(\s*)["']([^"'\s]{1,2000})["']"""
    r"""(?!\s*\+\s*(?!(?:window\.)?location))"""
)
_ON_CLICK = re.compile(r"onclick=[^<>]*", re.IGNORECASE)
_DATE_NAME = re.compile(
    r"(?i)publish(?:ed)?_?(?:time|date)|datePublished|pubdate|publication_date"
    r"|^(?:dc\.|dcterms\.)?(?:date|issued|created)$"
)
_DATE_PUBLISHED = re.compile(r"""datePublished["']?\s*(?::\s*|\scontent=)["']?([^"'<>]{4,40})""")
_PAGINATION_PATTERNS = {
    "Previous": re.compile(r"(?i)(?<![a-z])prev(?:ious)?(?![a-z])|^上一[页篇章节]"),
    "Next": re.compile(r"(?i)(?<![a-z_])next(?![a-z/])|^下一[页篇章节]"),
}
_SHORT_LABEL = re.compile(r"\w+(?: \w{1,8})?")


def get_base_url(nodes: Sequence[Node], url: str) -> str:
    hrefs = (node.get("href") for node in nodes if node.tag == "base" and node.has("href"))
    return resolve_url(url, next(hrefs, "")) or url


def get_title(nodes: Sequence[Node]) -> str:
    candidates = chain(
        (node.text() for node in nodes if node.tag == "title" and not _has_ancestor(node, "svg")),
        (node.get("content") for node in nodes if node.get("property") == "og:title"),
        (node.text() for node in nodes if node.tag == "h1"),
    )
    return collapse_whitespace(next(filter(None, candidates), ""))[:MAX_TITLE_CHARS]


def get_declared_date(nodes: Sequence[Node], html: str) -> str:
    """Return the publication date that the markup declares, or ""."""
    values = (
        node.get("content") or node.get("datetime")
        for node in nodes
        if "ate" in node.raw_attrs or "ublish" in node.raw_attrs or "issued" in node.raw_attrs
        if any(_DATE_NAME.search(node.get(name)) for name in ("property", "name", "itemprop"))
    )
    return next(filter(None, map(iso_date, values)), "") or _find_date_published(html)


def get_schema_markup(elements: Sequence[Node]) -> str:
    """Return the microdata attributes and JSON-LD that may declare the page's schema type."""
    typed_nodes = [node for node in elements if "ype=" in node.raw_attrs]
    json_ld = (str(*node.children[:1]) for node in typed_nodes if "ld+json" in node.raw_attrs)
    return " ".join([*(node.raw_attrs for node in typed_nodes), *json_ld])


def _find_date_published(html: str) -> str:
    start = html.find("datePublished")  # several times faster than the regex search
    match = _DATE_PUBLISHED.search(html, start) if start >= 0 else None
    return iso_date(match[1]) if match else ""


def get_headline_date(nodes: Sequence[Node]) -> str:
    """Return the date of a `<time>` near the `<h1>`, or "". Other dates may be unrelated."""
    headline_parent = next(
        (node.parent for node in nodes if node.tag == "h1" and node.parent), None
    )
    time_nodes = [
        node
        for node in nodes
        if node.tag == "time" and headline_parent and _is_near(node, headline_parent)
    ]
    dates = [iso_date(node.get("datetime") or node.text()) for node in time_nodes]
    return min(dates) if 0 < len(dates) <= 2 else ""  # published, and perhaps updated


def _is_near(node: Node, headline_parent: Node) -> bool:
    for _ in range(4):
        if not node.parent or node.parent.tag in ("td", "li") or _is_sentence(node.parent):
            return False
        node = node.parent
        if node is headline_parent:
            return True
    return False


def _is_sentence(node: Node) -> bool:
    return node.tag == "p" and (len(text := node.text()) > 100 or text.endswith((".", "。")))


def iter_pagination_links(links: Sequence[Node], base_url: str, url: str) -> Iterator[str]:
    """Yield Markdown links to the previous and the next page."""
    links = list(filter(_may_be_pagination_link, links))
    for label, pattern in _PAGINATION_PATTERNS.items():
        hrefs = (link.get("href") for link in links if _is_pagination_link(link, pattern))
        targets = (
            resolve_url(base_url, href) for href in hrefs if href and not href.startswith("#")
        )
        if target := next(
            (candidate for candidate in targets if candidate and candidate != url), ""
        ):
            yield f"[{label}]({target.replace(' ', '%20')})"


def _may_be_pagination_link(link: Node) -> bool:
    """Return True if `link` may be a pagination link. This prefilter runs on every link."""
    hints = link.raw_attrs + _get_leading_text(link) + _get_list_item_attrs(link)
    return "rev" in hints or "next" in hints or "Next" in hints or "一" in hints


def _get_leading_text(node: Node) -> str:
    for child in node.children[:3]:
        if text := child.strip() if isinstance(child, str) else _get_leading_text(child):
            return text[:30]
    return ""


def _get_list_item_attrs(link: Node) -> str:
    return link.parent.raw_attrs[:60] if link.parent and link.parent.tag == "li" else ""


def _is_pagination_link(link: Node, pattern: re.Pattern[str]) -> bool:
    labels = (
        _get_leading_text(link).strip(" \n\t«»‹›←→:"),
        link.get("title"),
        link.get("aria-label"),
    )
    has_label = any(pattern.match(label) and _SHORT_LABEL.fullmatch(label) for label in labels)
    hints = f"{link.get('rel')} {link.get('class')} {_get_list_item_attrs(link)}"
    return has_label or bool(pattern.search(hints))


def get_refresh_target(refresh: str, base_url: str, url: str) -> str:
    """Return the URL that a Refresh header or its `<meta>` equivalent redirects to, or ""."""
    match = _REFRESH.match(refresh)
    if not match or not match[2].strip() or int(match[1]) > MAX_REFRESH_SECONDS:
        return ""
    target = resolve_url(base_url, match[2])
    return "" if target.partition("#")[0] == url else target


def get_meta_refresh(nodes: Sequence[Node]) -> str:
    refreshes = (
        node for node in nodes if "refresh" in node.raw_attrs.lower() and node.has("http-equiv")
    )
    return next(
        (node.get("content") for node in refreshes if not _has_ancestor(node, "noscript")), ""
    )


def find_script_redirect(html: str, base_url: str, url: str) -> str:
    """Return the URL that the scripts of a nearly empty page redirect to, if there is only one."""
    targets = {
        resolve_url(base_url, href.replace("\\/", "/"))
        for href in _SCRIPT_REDIRECT.findall(_ON_CLICK.sub("", html))
    }
    return targets.pop() if len(targets) == 1 and url not in targets else ""


def _has_ancestor(node: Node, tag: str) -> bool:
    return any(ancestor.tag == tag for ancestor in node.iter_ancestors())
