"""Convert icons, checkboxes, images and obfuscated email addresses to text."""

from __future__ import annotations

import re
from contextlib import suppress
from itertools import islice

from .parser import Node, collapse_whitespace

MAX_NOSCRIPT_NOTICE_LENGTH = 300  # a longer <noscript> is content
_MAX_ICON_LABEL_LENGTH = 60
_MAX_ICON_PIXELS = 48
_CHECK_MARK_CLASS = re.compile(r"(?<![a-z])(?:check(?:mark|ed)?|tick|yes)(?![a-z])")
_CROSS_MARK_CLASS = re.compile(r"(?<![a-z])(?:cross|times|xmark|close|no)(?![a-z])(?!-)")
_DECORATIVE_IMAGE = re.compile(
    r"(?<![a-z])(?:fav)?icon|avatar|logo|emoji|smil|spacer|pixel|badge|loading", re.IGNORECASE
)
_FILE_NAME = re.compile(r"\.(?:png|jpe?g|gif|webp|svg)$|^(?:data|https?):|^(?:image|img)$", re.I)
_SOURCE_ATTRIBUTES = ("data-src", "data-original", "data-lazy-src", "src")


def _collect_subtree(node: Node) -> list[Node]:
    """Return `node` and its descendants, including those of removed elements."""
    elements = [node]
    for element in elements:
        elements += element.get_child_elements()
    return elements


def _get_direct_text(node: Node) -> str:
    return collapse_whitespace("".join(child for child in node.children if isinstance(child, str)))


def replace_icon_with_label(cell: Node) -> int:
    """Replace the content of an icon-only `cell` with the icon's label. Return its length, or 0."""
    elements = _collect_subtree(cell)
    screen_reader_labels = (
        _get_direct_text(node)
        for node in elements
        if node.tag == "title" or _is_screen_reader_label(node)
    )
    attribute_labels = (
        node.get(name) for node in elements for name in ("aria-label", "alt", "title")
    )
    classes = " ".join(node.get("class") for node in elements[1:]).lower()
    class_symbols = (
        symbol
        for symbol, pattern in (("✓", _CHECK_MARK_CLASS), ("✗", _CROSS_MARK_CLASS))
        if pattern.search(classes)
    )
    name = next(filter(None, (*screen_reader_labels, *attribute_labels, *class_symbols)), "")
    if not name or len(name) > _MAX_ICON_LABEL_LENGTH or any(map(get_image_url, elements)):
        return 0
    cell.children = [name]
    return len(name)


def _is_screen_reader_label(node: Node) -> bool:
    return "sr-" in node.raw_attrs or "visually" in node.raw_attrs or "reader" in node.raw_attrs


def convert_checkbox(node: Node) -> None:
    """Convert a checkbox in a list or table to "[x]" or "[ ]". Elsewhere it is only a control."""
    is_state = any(ancestor.tag in ("li", "td") for ancestor in islice(node.iter_ancestors(), 2))
    if is_state and node.get("type").lower() == "checkbox":
        node.replace_with_text("span", "[x] " if node.has("checked") else "[ ] ")


def is_edit_link(node: Node) -> bool:
    """Return True if `node` is a bracketed "edit section" link."""
    return node.tag == "span" and bool(node.find("a")) and node.text().startswith("[")


def get_image_url(node: Node) -> str:
    """Return the URL of an `<img>`, or "" for an icon or a decorative image."""
    if node.tag != "img":
        return ""
    urls = (node.get(name) for name in _SOURCE_ATTRIBUTES)
    url = next(
        (candidate for candidate in urls if candidate and not candidate.startswith("data:")), ""
    )
    url = url or "".join(node.get("srcset").split()[:1]).rstrip(",")
    dimensions = (node.get(dimension).removesuffix("px") for dimension in ("width", "height"))
    pixels = [
        int(dimension) for dimension in dimensions if dimension.isdecimal() and len(dimension) < 6
    ]
    if pixels:
        return url if max(pixels) > _MAX_ICON_PIXELS and min(pixels) > 1 else ""
    return "" if _DECORATIVE_IMAGE.search(f"{node.get('class')} {url}") else url


def get_alt_text(image: Node) -> str:
    alt = collapse_whitespace(image.get("alt"))
    return "" if _FILE_NAME.search(alt) else alt


def decode_cloudflare_email(node: Node) -> str:
    """Decode text that Cloudflare obfuscated as an email address, such as package@1.2."""
    with suppress(ValueError):
        key, *encoded = bytes.fromhex(node.get("data-cfemail"))
        return bytes(byte ^ key for byte in encoded).decode()
    return ""
