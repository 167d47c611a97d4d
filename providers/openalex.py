"""OpenAlex search for papers in every field. It often rejects keyless searches."""

from __future__ import annotations

import re

from . import _kit as kit
from ._kit import Json, Query, Request, Response, Result, Steps

_FIELDS = (
    "id,doi,title,publication_date,authorships,primary_location,locations,open_access,"
    "is_retracted,abstract_inverted_index"
)
_OVERLOAD_COOLDOWN = 60
_QUOTED_PHRASE = r'["“]([^"“”]*)["”]'


class OpenAlexProvider(kit.Provider):
    base_url = "https://api.openalex.org"
    keyless = ("search",)
    priority = 35
    topics = ("scholar",)
    filters = ("scholar", "maxAgeDays")
    conditions = "about 100 searches per day; 1,000 with a free key"
    gap = 0.2

    def searches(self, query: Query) -> bool:
        return kit.may_return(query, "doi.org", "arxiv.org", "openalex.org")

    def search(self, query: Query) -> Steps[list[Result]]:
        doi = kit.doi_asked(query.text)
        expression = "" if doi else self._build_search_expression(query.text)
        if not (doi or expression):
            return []
        since = kit.first_day(query)
        filters = (f"doi:{doi}" if doi else "", f"from_publication_date:{since}" if since else "")
        params = {
            "search": expression,
            "filter": ",".join(filter(None, filters)),
            "per_page": query.count,
            "select": _FIELDS,
            "api_key": self.key,
        }
        response = yield Request(f"{self.base}/works", kit.present(params))
        if _is_budget_exhausted(response):
            raise kit.failure(
                response, kit.Quota, "the daily allowance is exhausted", _get_reset_delay(response)
            )
        if response.status in (429, 503):  # keyless searches are suspended under load
            raise kit.failure(response, kit.RateLimited, wait=_OVERLOAD_COOLDOWN)
        return [
            _parse_result(row)
            for row in kit.rows(kit.check(response, {403: kit.BadKey}), "results")
        ]

    def _build_search_expression(self, text: str) -> str:
        """Return the quoted phrases of `text` and its other keywords, without operators."""
        phrase_words = (re.findall(r"\w+", phrase) for phrase in re.findall(_QUOTED_PHRASE, text))
        phrases = [f'"{" ".join(words).lower()}"' for words in phrase_words if words]
        unquoted = re.sub(_QUOTED_PHRASE, " ", text)
        keywords = kit.key_words(unquoted)
        all_keywords = {word.lower() for token in unquoted.split() for word in kit.key_words(token)}
        if len(all_keywords) > len(keywords):
            self.notes.append(f"was sent only the first {len(keywords)} keywords of the query")
        return " ".join([*phrases, *keywords])


def _is_budget_exhausted(response: Response) -> bool:
    """Return True for a 429 caused by the daily budget.

    A search costs 10 credits, so up to 9 can remain. The header decides only without a `reason`.
    """
    if response.status != 429:
        return False
    if reason := kit.text(response.json(), "reason"):
        return reason == "daily_budget"
    return response.headers.get("x-ratelimit-remaining") == "0"


def _get_reset_delay(response: Response) -> float:
    """Return the seconds until the daily allowance resets, at midnight UTC."""
    reset_delay = kit.number(response.headers.get("x-ratelimit-reset")) or 0
    return reset_delay if 0 < reset_delay <= 86400 else kit.until_midnight()


def _parse_result(work: Json) -> Result:
    # OpenAlex dates a work 1 January if only its year is known.
    published = kit.iso_date(kit.text(work, "publication_date")).removesuffix("-01-01")
    authors = [kit.text(entry, "author.display_name") for entry in kit.listed(work, "authorships")]
    venue = kit.text(work, "primary_location.source.display_name")
    landing_urls = (
        kit.text(location, "landing_page_url") for location in kit.listed(work, "locations")
    )
    remark = "retracted" if work.get("is_retracted") else ""
    return Result(
        title=kit.untagged(kit.text(work, "title")),
        url=kit.paper_url(kit.doi_of(kit.text(work, "doi"))) or kit.text(work, "id"),
        text=kit.untagged(_rebuild_abstract(work.get("abstract_inverted_index"))),
        published=published,
        facts=kit.facts_line(kit.citation(authors, published, venue), remark),
        open_url=kit.text(work, "open_access.oa_url"),
        aliases=tuple(filter(None, landing_urls)),
    )


def _rebuild_abstract(inverted_index: object) -> str:
    """Rebuild the abstract from a mapping of each word to its positions."""
    if not isinstance(inverted_index, dict):
        return ""
    word_by_position = {
        position: word
        for word, positions in inverted_index.items()
        if isinstance(positions, list)
        for position in positions
        if isinstance(position, int)
    }
    return " ".join(word_by_position[position] for position in sorted(word_by_position))
