"""Formats a result's optional fields (facts, open-access URL, image) for JSON and text."""

from __future__ import annotations

from collections.abc import Sequence

from ..models.provider_types import Result
from ..security.phishing import scan_url
from ..security.warnings import scan_text
from ..util.json_parsing import Json


def serialize_details(result: Result) -> Json:
    """Return the optional fields that are present, under their JSON names."""
    details: Json = {}
    if result.facts:
        details["facts"] = result.facts
    if result.open_url and result.open_url != result.url:
        details["openUrl"] = result.open_url
    if result.image:
        details["image"] = result.image
        if result.width and result.height:
            details.update(width=result.width, height=result.height)
    return details


def scan_details(result: Result, allowed_hosts: bool | Sequence[str]) -> list[str]:
    """Return the warning flags of the optional fields."""
    text_flags = scan_text(result.facts) if result.facts else []
    urls = filter(None, (result.image, result.open_url))
    return [*text_flags, *(flag for url in urls for flag in scan_url(url, allowed_hosts))]


def format_url_line(record: Json) -> str:
    """Return the result's URL, labelled if an image URL follows it."""
    return f"Page: {record['url']}" if "image" in record else str(record["url"])


def format_details(record: Json) -> list[str]:
    """Return one line for each optional field of `record`."""
    detail_lines = []
    if "image" in record:
        dimensions = f" ({record['width']}x{record['height']})" if "width" in record else ""
        detail_lines.append(f"Image: {record['image']}{dimensions}")
    if record.get("facts"):
        detail_lines.append(record["facts"])
    if "openUrl" in record:
        detail_lines.append(f"Free copy: {record['openUrl']}")
    return detail_lines


def drop_optional_fields(record: Json) -> None:
    """Shrink `record` for a response that is too small for one complete result."""
    record.pop("facts", None)
    record.pop("openUrl", None)
