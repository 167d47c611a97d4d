"""Define the common tools' arguments, shared by their schemas, the CLI and the HTTP API."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from ..config.schema import Argument, Arguments
from ..config.validators import (
    make_clamping_parser,
    parse_bool,
    parse_choice,
    parse_language,
    parse_list,
    parse_page_url,
    parse_query,
    parse_site_filter,
    parse_text,
    parse_text_list,
)
from ..models.errors import UserError
from ..util.json_parsing import Json
from ..util.names import normalize_name

if TYPE_CHECKING:
    from ..models.provider_types import Query
    from ..util.date_filters import DateRange

DEFAULT_COUNT = 10
MAX_COUNT = 50
MAX_AGE_DAYS = 36_500
MAX_EXTRA_ITEMS = 4  # queries or URLs in addition to the first
MIN_RESPONSE_CHARS = 500
TOPICS = ("general", "news", "scholar", "code", "images")
# The prefixes and initials are other search APIs' spellings: past_week, oneWeek, pw, w.
_PERIOD = r"(?:past|last|one|p)?(d|w|m|y)(?:ay|eek|onth|ear)?"


def parse_max_age(value: Any) -> int:
    """Return the days in `value`, which is a number or a period's name; 0 means any age."""
    from ..util.dates import DAYS_BY_PERIOD

    name = normalize_name(str(value))
    if name in ("all", "any", "anytime", "nolimit"):
        return 0
    if period := re.fullmatch(_PERIOD, name):
        return next(days for unit, days in DAYS_BY_PERIOD.items() if unit.startswith(period[1]))
    try:
        return make_clamping_parser(1, MAX_AGE_DAYS)(value)
    except ValueError:
        raise ValueError(
            f"must be a number of days, or one of {', '.join(DAYS_BY_PERIOD)}"
        ) from None


MAX_CHARS_ARGUMENT = Argument(
    "integer", "Max characters, up to 39000", make_clamping_parser(MIN_RESPONSE_CHARS, 10**6)
)
NATIVE_SEARCH_ARGUMENTS: Arguments = {
    "query": Argument("string", "What to search for", parse_query),
    "count": Argument(
        "integer",
        f"Results, 1-{MAX_COUNT}, default {DEFAULT_COUNT}",
        make_clamping_parser(1, MAX_COUNT),
    ),
    "maxAgeDays": Argument("integer", "Only pages from the last N days", parse_max_age),
    "lang": Argument("string", "Language code, such as en or zh", parse_language),
    "site": Argument("string", "Only these domains, comma-separated", parse_site_filter),
    "excludeSites": Argument("array", "Domains to exclude", parse_site_filter),
    "topic": Argument("string", "news, scholar, code or images", partial(parse_choice, TOPICS)),
    "needContent": Argument("boolean", "Read the top pages; return their passages", parse_bool),
    "maxChars": MAX_CHARS_ARGUMENT,
}
SEARCH_ARGUMENTS: Arguments = {
    **NATIVE_SEARCH_ARGUMENTS,
    "queries": Argument(
        "array",
        f"Up to {MAX_EXTRA_ITEMS} related searches, run at once",
        partial(parse_text_list, parse_query, MAX_EXTRA_ITEMS),
    ),
    "minConfidence": Argument(
        "integer", "1-3: only pages in this many independent indexes", make_clamping_parser(1, 3)
    ),
    "providers": Argument("array", "Use only these providers", parse_list),
}
FETCH_ARGUMENTS: Arguments = {
    "url": Argument("string", "Page URL; #fragment selects a section", parse_page_url),
    "urls": Argument(
        "array",
        f"Up to {MAX_EXTRA_ITEMS} more pages",
        partial(parse_text_list, parse_text, MAX_EXTRA_ITEMS),
    ),
    "query": Argument("string", "A name, keywords or a question to find", parse_query),
    "offset": Argument(
        "integer", "Character offset from a prior response", make_clamping_parser(0, 10**9)
    ),
    "maxChars": MAX_CHARS_ARGUMENT,
    "full": Argument("boolean", "Include menus, comments and so on", parse_bool),
    "links": Argument("boolean", "Keep every link's URL", parse_bool),
}
# The CLI and the JSON API return one page at a time, with every link's URL.
SINGLE_PAGE_ARGUMENTS: Arguments = {
    name: FETCH_ARGUMENTS[name] for name in FETCH_ARGUMENTS if name not in ("urls", "links")
}
STATUS_ARGUMENTS: Arguments = {
    "provider": Argument("string", "Only this provider", parse_text),
    "reset": Argument("boolean", "Clear key and provider cooldowns", parse_bool),
}


def collect_values(arguments: Json, single_name: str, list_name: str) -> list[str]:
    """Return the unique queries or URLs of one call, from a single and a list argument."""
    values = list(
        dict.fromkeys(filter(None, [arguments.get(single_name), *arguments.get(list_name, ())]))
    )
    if not values:
        raise UserError(f"{single_name} is required and cannot be blank.")
    return values


def build_queries(
    arguments: Json, texts: Sequence[str], dates: DateRange | None = None
) -> list[Query]:
    """Return a query for each of `texts`, with its operators converted to filters.

    The operators in `arguments["query"]` apply to every text that has none of the same kind.
    """
    shared = _parse_operators(arguments.get("query", ""))
    if dates:
        shared = shared._replace(dates=shared.dates.intersect(dates))
    return [_build_query(arguments, _parse_operators(text), shared) for text in texts]


def _parse_operators(text: str) -> Query:
    from ..models.provider_types import Query
    from ..urls.site_filters import extract_site_operators
    from ..util.date_filters import extract_date_operators

    try:
        text, included, excluded = extract_site_operators(text)
    except ValueError as error:
        raise UserError(f"site: in the query {error}.") from None
    try:
        text, dates = extract_date_operators(text)
    except ValueError as error:
        raise UserError(f"In the query, {error}.") from None
    return Query(text, sites=tuple(included), exclude_sites=tuple(excluded), dates=dates)


def _build_query(arguments: Json, query: Query, shared: Query) -> Query:
    from ..urls.site_filters import intersect_sites

    included = query.sites or shared.sites
    allowed_sites = intersect_sites(arguments.get("site", ()), included)
    if included and not allowed_sites:
        raise UserError("The site argument and the query's site: do not overlap. Pass only one.")
    if not query.text and not query.sites:
        raise UserError("query has nothing to search for.")
    dates = query.dates if any(query.dates) else shared.dates
    if dates.is_empty:
        raise UserError(f"The date range is empty: {dates.first} is later than {dates.last}.")
    inherited_exclusions = (site for site in shared.exclude_sites if site not in query.sites)
    exclusions = (*arguments.get("excludeSites", ()), *inherited_exclusions, *query.exclude_sites)
    max_ages = filter(None, (arguments.get("maxAgeDays"), min(dates.max_age_days, MAX_AGE_DAYS)))
    return query._replace(
        text=query.text or " ".join(query.sites),
        count=arguments.get("count", DEFAULT_COUNT),
        max_age_days=min(max_ages, default=0),
        lang=arguments.get("lang", ""),
        sites=tuple(allowed_sites),
        exclude_sites=tuple(dict.fromkeys(exclusions)),
        topic=arguments.get("topic", TOPICS[0]),
        need_content=arguments.get("needContent", False),
        dates=dates,
    )
