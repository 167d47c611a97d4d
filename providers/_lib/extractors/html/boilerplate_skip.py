"""Select the elements that the parser skips. On most pages, menus have more tags than the text.

Only elements that would be removed anyway are skipped, so an ambiguous element is always parsed.
"""

from __future__ import annotations

import re
from functools import cache

from .parser import Node, make_name_set

_BOILERPLATE_TAGS = make_name_set("nav footer select")
_MENU_CANDIDATE_TAGS = make_name_set("header aside div ul")
SKIPPABLE_TAGS = _BOILERPLATE_TAGS | _MENU_CANDIDATE_TAGS | {"svg"}
_MIN_MENU_LINKS = 6
_MAX_PAGINATION_LENGTH = 4000  # a longer menu is not a previous/next control
_MAX_SCAN_PASSES = 3  # nested candidates rescan the same text; this keeps the time linear

_MENU_CLASS = re.compile(
    r"""[\s"'=_-](?:nav(?:bar|igation)?|(?:sub)?menu|footer|sidebar)[\s"'_-]"""
)
_ESSENTIAL_TAG = re.compile(r"<(?=[mahpMAHP][ar1AR])(?i:main|article|h1|pre)(?![^\s/>])")
_CONTENT_MARKUP = re.compile(r"</(?:h[2-4]>|dt>|th>|code>|time>|(?<=[.:。：]</)(?!a))")
_PAGINATION_LABELS = ("next", "Next", "prev", "Prev", "上一", "下一")


class BoilerplateSkipper:
    def __init__(self, html: str, keep_menus: bool = False) -> None:
        self.html = html
        self.keep_menus = keep_menus
        self.scan_budget = len(html) * _MAX_SCAN_PASSES

    def find_resume_offset(self, node: Node, start: int) -> int:
        """Return the end offset of `node` if it is boilerplate, else `start`."""
        tag, raw_attrs = node.tag, node.raw_attrs
        if tag in ("div", "ul") and not (
            (
                "nav" in raw_attrs
                or "menu" in raw_attrs
                or "foot" in raw_attrs
                or "sidebar" in raw_attrs
            )
            and _MENU_CLASS.search(raw_attrs)
        ):
            return start
        if self.scan_budget < 0 or "note" in raw_attrs or (self.keep_menus and tag != "svg"):
            return start
        end = self.find_end_tag(tag, start)
        if end <= start or not self.is_boilerplate(tag, start, end):
            return start
        if tag == "svg" and self.html.find("data-mml-node", start, end) >= 0:
            # A MathJax formula, which `rendered_math` parses if the page has no TeX for it.
            deferred = Node("script")
            deferred.children.append(self.html[start:end])
            node.children.append(deferred)
        return end

    def find_end_tag(self, tag: str, start: int) -> int:
        """Return the offset of the matching end tag, or `start` if there is none."""
        depth = 1
        for match in _compile_tag_pattern(tag).finditer(self.html, start):
            depth += -1 if match[1] else 1
            if not depth:
                self.scan_budget -= match.end() - start
                return match.start()
        self.scan_budget -= len(self.html) - start
        return start

    def is_boilerplate(self, tag: str, start: int, end: int) -> bool:
        html = self.html
        if tag == "svg":
            # The title may be the only content of a table cell.
            return html.find("<title", start, end) < 0
        if tag not in _BOILERPLATE_TAGS and (
            _CONTENT_MARKUP.search(html, start, end)
            or html.count("<a ", start, end) < _MIN_MENU_LINKS
        ):
            return False
        is_short = end - start < _MAX_PAGINATION_LENGTH
        is_pagination = is_short and any(map(html[start:end].__contains__, _PAGINATION_LABELS))
        return not is_pagination and not _ESSENTIAL_TAG.search(html, start, end)


@cache
def _compile_tag_pattern(tag: str) -> re.Pattern[str]:
    return re.compile(rf"<(?:{tag}|(/){tag})[\s>]")


def is_data_script(script: Node) -> bool:
    """Return True for JSON-LD and TeX. Other scripts, half of a typical page, are never read."""
    return "ld+json" in script.raw_attrs or "math/" in script.raw_attrs
