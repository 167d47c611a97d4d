"""The public API for writing providers. See docs/provider-reference.md."""

from typing import TYPE_CHECKING

from .._lib.http_client.response_parsing import (
    check,
    dig,
    failure,
    listed,
    number,
    plain,
    result_json,
    result_text,
    results,
    rows,
    size_of,
    text,
    whole,
)
from .._lib.models.errors import (
    REFUSALS,
    BadKey,
    BadRequest,
    Blocked,
    Failure,
    OffTopic,
    PageFailed,
    PageFinal,
    Quota,
    RateLimited,
    Slow,
    Transient,
    Unreadable,
)
from .._lib.models.provider_types import Page, Query, Request, Response, Result, Steps, Tool
from .._lib.urls.doi import arxiv_number, doi_asked, doi_of, paper_url
from .._lib.urls.parser import parse_url
from .._lib.util.dates import BEIJING, days_ago, iso_date, unix_date, until_midnight, window
from .._lib.util.json_parsing import Json
from .._lib.util.names import counted
from .discussions import Post, count_posts, thread
from .engine import Engine, dated, text_of, with_class_prefix
from .mediawiki import WikimediaProvider, ask_mediawiki
from .pages import is_off_topic, markdown_of, open_page, parse_html, read_page
from .provider import Provider
from .queries import (
    day_range,
    first_day,
    fit,
    get_end_date,
    google_locale,
    operators,
    present,
    site_operators,
)
from .topics import (
    all_then_fewer,
    bears_on,
    citation,
    error_words,
    facts_line,
    key_words,
    may_return,
    parse_feed,
    untagged,
)

if TYPE_CHECKING:
    # For annotations only: the HTML parser is imported on first use.
    from .._lib.extractors.html.parser import Node as Node

__all__ = [
    "BEIJING",
    "REFUSALS",
    "BadKey",
    "BadRequest",
    "Blocked",
    "Engine",
    "Failure",
    "Json",
    "OffTopic",
    "Page",
    "PageFailed",
    "PageFinal",
    "Post",
    "Provider",
    "Query",
    "Quota",
    "RateLimited",
    "Request",
    "Response",
    "Result",
    "Slow",
    "Steps",
    "Tool",
    "Transient",
    "Unreadable",
    "WikimediaProvider",
    "all_then_fewer",
    "arxiv_number",
    "ask_mediawiki",
    "bears_on",
    "check",
    "citation",
    "count_posts",
    "counted",
    "dated",
    "day_range",
    "days_ago",
    "dig",
    "doi_asked",
    "doi_of",
    "error_words",
    "facts",
    "facts_line",
    "failure",
    "first_day",
    "fit",
    "get_end_date",
    "google_locale",
    "is_off_topic",
    "iso_date",
    "key_words",
    "listed",
    "markdown_of",
    "may_return",
    "number",
    "open_page",
    "operators",
    "paper_url",
    "parse_feed",
    "parse_html",
    "parse_url",
    "plain",
    "present",
    "read_page",
    "result_json",
    "result_text",
    "results",
    "rows",
    "site_operators",
    "size_of",
    "text",
    "text_of",
    "thread",
    "unix_date",
    "untagged",
    "until_midnight",
    "whole",
    "window",
    "with_class_prefix",
]
